#include "cli/text.h"

#include <algorithm>

#include "cli/progress.h"
#include "front/front.h"

namespace kiln::cli {
namespace {

std::vector<std::string_view> split_at_commas(std::string_view text) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    std::string_view part = text.substr(0, text.find(','));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    part.remove_prefix(std::min(part.find_first_not_of(' '), part.size()));
    parts.push_back(part.substr(0, part.find_last_not_of(' ') + 1));
  }
  return parts;
}

std::optional<int64_t> try_integer_or_truth(std::string_view word) {
  if (word == "true" || word == "True") {
    return 1;
  }
  if (word == "false" || word == "False") {
    return 0;
  }
  return try_parse<int64_t>(word);
}

/// Counts UTF-8 characters.
size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::pair<std::string, std::string> split_assignment(const std::string& word) {
  const size_t equals = word.rfind('=');
  if (equals == std::string::npos || equals == 0) {
    fail("expected NAME=VALUE, but got '{}'", word);
  }
  return {word.substr(0, equals), word.substr(equals + 1)};
}

int parse_count(std::string_view word) {
  const int count = try_parse<int>(word).value_or(0);
  if (count < 1) {
    fail("expected a whole number from 1 up, but got '{}'", word);
  }
  return count;
}

double parse_number(std::string_view word) {
  const std::optional<double> number = try_parse<double>(word);
  if (!number) {
    fail("expected a number, but got '{}'", word);
  }
  return *number;
}

double parse_share(std::string_view word) {
  const bool is_percent = word.ends_with('%');
  const double share = try_parse<double>(word.substr(0, word.size() - is_percent)).value_or(0) /
                       (is_percent ? 100 : 1);
  if (!(share > 0 && share < 1)) {
    fail("expected a share between 0 and 100%, such as 1% or 0.01, but got '{}'", word);
  }
  return share;
}

std::vector<float> parse_floats(std::string_view word) {
  std::vector<float> values;
  for (const std::string_view part : split_at_commas(word)) {
    values.push_back(static_cast<float>(parse_number(part)));
  }
  return values;
}

std::vector<Dimension> parse_shape(std::string_view word) {
  std::vector<Dimension> shape;
  for (const std::string_view part : split_at_commas(word)) {
    shape.push_back(Dimension::parse(part));
  }
  return shape;
}

Array parse_literal(std::string_view word) {
  const bool bracketed = word.starts_with('[') && word.ends_with(']');
  const auto parts = split_at_commas(bracketed ? word.substr(1, word.size() - 2) : word);
  std::vector<int64_t> shape;
  if (bracketed || parts.size() != 1) {
    shape.push_back(std::ssize(parts));
  }
  const bool integral = std::ranges::all_of(
      parts, [](std::string_view part) { return try_integer_or_truth(part).has_value(); });
  Array array(integral ? DType::Int64 : DType::Float64, shape);
  for (int64_t i = 0; i < array.size(); ++i) {
    if (const std::optional<int64_t> integer = try_integer_or_truth(parts[i])) {
      array.set_integer(i, *integer);
    } else {
      array.set_double(i, parse_number(parts[i]));
    }
  }
  return array;
}

std::string format_bytes(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) {
    return fmt::format("{:.1f} GB", size / 1e9);
  }
  return size < 1e6 ? fmt::format("{:.1f} kB", size / 1e3) : fmt::format("{:.1f} MB", size / 1e6);
}

std::string format_seconds(double seconds) {
  if (seconds < 1e-3) {
    return fmt::format("{:.1f} us", seconds * 1e6);
  }
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

void print_table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment,
                 std::string_view indent) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), width_of(row[column]));
    }
  }
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - width_of(row[column]), ' ');
      line += alignment[column] == '>' ? padding + row[column] : row[column] + padding;
      line += "  ";
    }
    // A name from a model must not steer the terminal.
    std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' '; }, '?');
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_note(std::string_view note) {
  print_over_progress(fmt::format("note: {}", note));
}

}  // namespace kiln::cli

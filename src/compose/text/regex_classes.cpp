#include "compose/text/regex_classes.h"

#include <utf8proc.h>

#include <array>
#include <cstring>

#include "runtime/text/regex_program.h"
#include "support/regex/regex.h"

namespace kiln {
namespace {

using Ranges = std::vector<std::pair<int32_t, int32_t>>;

constexpr int32_t kEndOfPoints = 0x110000;
/// The first code point that takes two, three and four bytes.
constexpr std::array kLonger = {0x80, 0x800, 0x10000};

/// In order, with the surrogates, which RE2 takes for characters.
std::string all_characters() {
  std::string text(4 * size_t{kEndOfPoints}, ' ');
  size_t size = 0;
  for (int32_t point = 0; point < kEndOfPoints; ++point) {
    size += utf8proc_encode_char(point, reinterpret_cast<uint8_t*>(&text[size]));
  }
  text.resize(size);
  return text;
}

/// The code point that starts at an offset in those.
int32_t point_at(int64_t offset) {
  int32_t first = 0;
  int64_t width = 1;
  for (const int32_t next : kLonger) {
    if (offset < (next - first) * width) {
      break;
    }
    offset -= (next - first) * width++;
    first = next;
  }
  return first + static_cast<int32_t>(offset / width);
}

std::vector<int32_t> lay_out(const Ranges& ranges, bool is_loose) {
  kiln_class head{.is_loose = is_loose ? 1 : 0};
  std::vector<int32_t> words(sizeof(head) / sizeof(int32_t));
  for (auto [first, last] : ranges) {
    for (; first <= last && first < kLonger[0]; ++first) {
      head.ascii[first / 32] |= 1U << (first % 32);
    }
    if (first <= last) {
      words.insert(words.end(), {first, last});
      ++head.range_count;
    }
  }
  std::memcpy(words.data(), &head, sizeof(head));
  return words;
}

}  // namespace

std::vector<int32_t> find_class(const std::string& pattern) {
  static const std::string kAll = all_characters();
  const Regex run("(?:" + pattern + ")+");
  Ranges ranges;
  std::string_view found;
  for (int64_t end = 0; run.match(kAll, Regex::Anchor::None, {&found, 1}, end);) {
    const int64_t start = found.data() - kAll.data();
    end = start + std::ssize(found);
    ranges.emplace_back(point_at(start), point_at(end) - 1);
  }
  return lay_out(ranges, run.match("\xe0\x80\x80", Regex::Anchor::Both));
}

std::vector<int32_t> class_of(int32_t point) {
  return lay_out({{point, point}}, false);
}

}  // namespace kiln

#include <algorithm>
#include <map>

#include "cli/classes.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/reports.h"
#include "cli/text.h"
#include "front/front.h"

namespace kiln::cli {
namespace {

constexpr int kDefaultTop = 5;
constexpr int64_t kValuesShown = 10;
constexpr int64_t kRowsShown = 16;

std::string format_element(const Array& array, int64_t index) {
  switch (array.dtype()) {
    case DType::Bool:
      return array.integer_at(index) != 0 ? "true" : "false";
    case DType::UInt64:
      return std::to_string(array.values<uint64_t>()[index]);
    case DType::String:
      return quoted(array.string_at(index));
    case DType::Complex64: {
      const float* parts = reinterpret_cast<const float*>(array.data()) + (2 * index);
      return fmt::format("{:.6g}{:+.6g}j", parts[0], parts[1]);
    }
    default:
      return is_float(array.dtype()) ? fmt::format("{:.6g}", array.double_at(index))
                                     : std::to_string(array.integer_at(index));
  }
}

void print_values(const NamedArrays& results) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, array] : results) {
    std::string values;
    for (int64_t i = 0; i < std::min(array.size(), kValuesShown); ++i) {
      values += format_element(array, i) + " ";
    }
    rows.push_back(
        {name, array.type_string(), array.size() > kValuesShown ? values + "..." : values});
  }
  print_table(rows, "<<<", "");
}

/// The labels of the outputs that are printed as classes, by position.
using Heads = std::map<size_t, std::vector<std::string>>;

void print_heads(const Heads& heads, const NamedArrays& results, const Model& model, int top) {
  for (const auto& [i, labels] : heads) {
    if (heads.size() > 1) {
      fmt::print("{}{}:\n", i != heads.begin()->first ? "\n" : "", results[i].name);
    }
    print_classes(results[i].array, model.info().outputs.at(i), labels, top);
  }
}

/// Prints the classes of each output that suits the labels. Returns whether there is one.
bool print_labelled(const NamedArrays& results, const Model& model,
                    const std::vector<std::string>& labels, int top) {
  Heads heads;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].array.dtype() != DType::String &&
        (labels.empty() || suits_labels(results[i].array, labels))) {
      heads[i] = labels;
    }
  }
  print_heads(heads, results, model, top);
  return !heads.empty();
}

/// Prints the classes of each output that the metadata has labels for, and then the values of the
/// others. Returns false, having printed nothing, if there is no such output.
bool print_with_own_labels(const NamedArrays& results, const Model& model, int top) {
  const std::vector<TensorMetadata> outputs = model.metadata().outputs;
  Heads heads;
  NamedArrays others;
  for (size_t i = 0; i < results.size(); ++i) {
    const Array& scores = results[i].array;
    auto labels = metadata_of(model.info().outputs.at(i), outputs, model.info()).labels;
    // A segmenter has a row of scores for every pixel.
    if (!labels.empty() && suits_labels(scores, labels) &&
        scores.size() <= kRowsShown * labels.size()) {
      heads[i] = std::move(labels);
    } else {
      others.push_back(results[i]);
    }
  }
  print_heads(heads, results, model, top);
  if (!heads.empty() && !others.empty()) {
    fmt::print("\n");
    print_values(others);
  }
  return !heads.empty();
}

void print_results(const NamedArrays& results, const Model& model, const Arguments& arguments,
                   const std::vector<std::string>& labels) {
  const int top = arguments.top.value_or(kDefaultTop);
  if (labels.empty() && print_with_own_labels(results, model, top)) {
    return;
  }
  if (labels.empty() && !arguments.top) {
    print_values(results);
  } else if (!print_labelled(results, model, labels, top)) {
    std::string outputs;
    for (const auto& [name, array] : results) {
      outputs += fmt::format("\n  '{}' {}", name, array.type_string());
    }
    fail("'{}' has {} labels, but no output has that many classes:{}", arguments.labels,
         labels.size(), outputs);
  }
}

void check_destination(const Arguments& arguments) {
  std::vector<std::string> read = arguments.archives;
  read.push_back(arguments.labels);
  for (const std::string& path : read) {
    require_not_overwriting(arguments.destination, path);
  }
}

}  // namespace

int run_command(const Arguments& arguments) {
  const bool saves = !arguments.destination.empty();
  if (saves) {
    check_destination(arguments);
  }
  const Job job = load_job(arguments);
  const auto labels =
      arguments.labels.empty() ? std::vector<std::string>() : read_labels(arguments.labels);
  Session session(job.model);
  const NamedArrays results = run_steps(session, job.steps);
  if (saves) {
    write_outputs(arguments.destination, results);
  }
  if (arguments.json) {
    fmt::print("{}\n", to_json(results, job.model.info().outputs));
  } else {
    print_results(results, job.model, arguments, labels);
  }
  return kSuccess;
}

}  // namespace kiln::cli

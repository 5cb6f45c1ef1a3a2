#include "cli/classes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/text.h"
#include "front/front.h"

namespace kiln::cli {
namespace {

constexpr int64_t kImageNetClasses = 1000;

/// The last extent other than 1.
int64_t class_count(const Array& scores) {
  const std::vector<int64_t>& shape = scores.shape();
  const auto last = std::find_if(shape.rbegin(), shape.rend(), [](int64_t n) { return n != 1; });
  return last != shape.rend() ? *last : 1;
}

bool is_background(std::string label) {
  std::ranges::transform(label, label.begin(), [](char letter) { return letter | ' '; });
  return label.find("background") != std::string::npos || label.find("dummy") != std::string::npos;
}

/// What to add to a class to get its label's line, if the two correspond.
std::optional<int64_t> label_offset(int64_t classes, const std::vector<std::string>& labels) {
  const int64_t count = std::ssize(labels);
  if (classes == count) {
    return 0;
  }
  if (classes == kImageNetClasses && count == classes + 1 && is_background(labels.front())) {
    return 1;
  }
  if (count == kImageNetClasses && classes == count + 1 && !is_background(labels.front())) {
    return -1;
  }
  return std::nullopt;
}

std::vector<double> real_scores(const Array& scores, const TensorInfo& output) {
  const bool quantized = output.quantization && output.quantization->scales.size() == 1;
  const double scale = quantized ? output.quantization->scales[0] : 1;
  const double zero = quantized ? static_cast<double>(output.quantization->zero_points[0]) : 0;
  std::vector<double> values(scores.size());
  for (int64_t i = 0; i < scores.size(); ++i) {
    values[i] = scale * (scores.double_at(i) - zero);
  }
  return values;
}

}  // namespace

bool suits_labels(const Array& scores, const std::vector<std::string>& labels) {
  return label_offset(class_count(scores), labels).has_value();
}

void print_classes(const Array& scores, const TensorInfo& output,
                   const std::vector<std::string>& labels, int top) {
  const int64_t classes = class_count(scores);
  const int64_t offset = label_offset(classes, labels).value_or(0);
  const auto label_of = [&](int64_t index) -> std::string {
    if (labels.empty()) {
      return fmt::format("class {}", index);
    }
    return index + offset < 0 ? "background" : labels.at(index + offset);
  };
  const std::vector<double> values = real_scores(scores, output);
  for (int64_t start = 0; start < scores.size(); start += classes) {
    std::vector<int64_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::ranges::greater(), [&](int64_t index) {
      return std::isnan(values[start + index]) ? -HUGE_VAL : values[start + index];
    });
    order.resize(std::min<int64_t>(top, classes));
    std::vector<std::vector<std::string>> rows;
    rows.reserve(order.size());
    for (const int64_t index : order) {
      rows.push_back({label_of(index), fmt::format("{:.4f}", values[start + index])});
    }
    fmt::print("{}", start > 0 ? "\n" : "");
    print_table(rows, "<>", "");
  }
}

}  // namespace kiln::cli

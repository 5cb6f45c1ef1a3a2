#include "tools/quantize/judge.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/error.h"

namespace kiln::quantizer {
namespace {

std::vector<double> real_values(const Array& array,
                                const std::optional<Quantization>& quantization = {}) {
  if (array.dtype() == DType::Float32) {
    return {array.values<float>().begin(), array.values<float>().end()};
  }
  const double scale = quantization ? quantization->scales[0] : 1;
  const double zero = quantization ? static_cast<double>(quantization->zero_points[0]) : 0;
  std::vector<double> values(array.size());
  for (int64_t i = 0; i < array.size(); ++i) {
    values[i] = scale * (array.double_at(i) - zero);
  }
  return values;
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double share_of(double error, double peak) {
  if (std::isnan(error)) {
    return INFINITY;
  }
  return error == 0 ? 0 : error / peak;
}

}  // namespace

Verdict::Verdict(Session& session, const ModelInfo& info, const SampleStore& samples,
                 const SampleStore::Part& part, const NamedArrays& more) {
  for (const TensorInfo& output : info.outputs) {
    outputs_.push_back({output.name});
  }
  session.reset();
  for (const int64_t number : part) {
    NamedArrays inputs = samples.inputs(number);
    inputs.insert(inputs.end(), more.begin(), more.end());
    const NamedArrays results = session.run_named(inputs);
    const NamedArrays answers = samples.answers(number);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const auto answer = std::ranges::find(answers, outputs_[i].name, &NamedArray::name);
      expect(answer != answers.end(), "the file's outputs have the model's names");
      outputs_[i].add(answer->array, real_values(results[i].array, info.outputs[i].quantization));
    }
  }
}

void Verdict::Output::add(const Array& answer, const std::vector<double>& actual) {
  const std::vector<double> right = real_values(answer);
  double total = right.size() == actual.size() ? 0 : INFINITY;
  double peak = 0;
  for (size_t i = 0; i < std::min(right.size(), actual.size()); ++i) {
    total += (right[i] - actual[i]) * (right[i] - actual[i]);
    peak = std::max(peak, std::abs(right[i]));
  }
  squares.push_back(total / static_cast<double>(std::max<size_t>(right.size(), 1)));
  peaks.push_back(peak);

  is_vector = is_vector && is_float(answer.dtype()) && answer.size() > 1 &&
              answer.size() == answer.shape().back();
  if (is_vector) {
    sums_to_one = sums_to_one && std::abs(std::accumulate(right.begin(), right.end(), -1.0)) < 0.01;
    const auto top = [](const std::vector<double>& scores) {
      return std::ranges::max_element(scores) - scores.begin();
    };
    same_classes += top(right) == top(actual) ? 1 : 0;
  }
}

double Verdict::Output::error() const {
  return share_of(std::sqrt(mean_of(squares)), std::ranges::max(peaks));
}

std::vector<QuantizedOutput> Verdict::outputs() const {
  std::vector<QuantizedOutput> all;
  for (const Output& output : outputs_) {
    all.push_back({output.name, output.error()});
    // A lone vector may be a classifier's logits.
    if (output.is_vector && (output.sums_to_one || outputs_.size() == 1)) {
      all.back().agreement =
          static_cast<double>(output.same_classes) / static_cast<double>(output.peaks.size());
    }
  }
  return all;
}

double Verdict::squared_error() const {
  double total = 0;
  for (const Output& output : outputs_) {
    total += output.error() * output.error();
  }
  return total;
}

double Verdict::error_to_expect() const {
  // The mean square of as many other samples differs by root two standard errors, and they may
  // lack the highest peaks.
  constexpr double kStandardErrors = 3;
  constexpr double kUsualPeak = 0.9;
  double worst = 0;
  for (const Output& output : outputs_) {
    const double mean = mean_of(output.squares);
    const auto count = static_cast<double>(output.squares.size());
    double variance = 0;
    for (const double square : output.squares) {
      variance += (square - mean) * (square - mean) / (count - 1);
    }
    std::vector<double> peaks = output.peaks;
    std::erase(peaks, 0);
    std::ranges::sort(peaks);
    const double peak =
        peaks.empty()
            ? 0
            : peaks[static_cast<size_t>(kUsualPeak * static_cast<double>(peaks.size() - 1))];
    worst = std::max(
        worst, share_of(std::sqrt(mean + (kStandardErrors * std::sqrt(variance / count))), peak));
  }
  return worst;
}

}  // namespace kiln::quantizer

#pragma once

#include <vector>

#include "kiln/quantize.h"
#include "kiln/session.h"
#include "tools/quantize/sample_store.h"

namespace kiln::quantizer {

/// How far a model's outputs are from the answers to some samples.
class Verdict {
 public:
  /// Runs the samples from a fresh state. `more` are further inputs for each run.
  Verdict(Session& session, const ModelInfo& info, const SampleStore& samples,
          const SampleStore::Part& part, const NamedArrays& more = {});

  std::vector<QuantizedOutput> outputs() const;
  /// The sum of the squares of their errors.
  double squared_error() const;
  /// What the largest of their errors is unlikely to pass on other samples of the same kind.
  double error_to_expect() const;

 private:
  struct Output {
    std::string name;
    /// For each sample, the mean square of its differences and its largest answer.
    std::vector<double> squares;
    std::vector<double> peaks;
    int64_t same_classes = 0;
    bool is_vector = true;
    bool sums_to_one = true;

    void add(const Array& answer, const std::vector<double>& actual);
    double error() const;
  };

  std::vector<Output> outputs_;
};

}  // namespace kiln::quantizer

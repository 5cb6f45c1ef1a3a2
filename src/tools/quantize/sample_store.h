#pragma once

#include <fstream>
#include <vector>

#include "kiln/quantize.h"
#include "support/system/work_folder.h"

namespace kiln::quantizer {

/// Checked samples and the model's answers to them, in a temporary file. So they can be gone
/// through many times, in memory that does not depend on their number.
class SampleStore {
 public:
  /// Samples by their numbers, in running order. State starts afresh before the first.
  using Part = std::vector<int64_t>;

  /// `ports` are those of the file that is written. Throws Error, naming the sample, for one that
  /// does not suit them, and if there are too few.
  SampleStore(const Samples& samples, const Model& model, const ModelInfo& ports, bool has_state);

  const Part& for_calibrating() const { return calibrating_; }
  const Part& for_judging() const { return judging_; }
  /// Up to `count` of those for calibrating.
  Part few(int64_t count) const;

  NamedArrays inputs(int64_t number) const { return read(input_places_[number]); }
  NamedArrays answers(int64_t number) const { return read(answer_places_[number]); }

 private:
  int64_t append(const NamedArrays& arrays);
  NamedArrays read(int64_t place) const;
  void find_answers(const Model& model);

  WorkFolder folder_;
  mutable std::fstream file_;
  bool has_state_;
  std::vector<std::string> labels_;
  std::vector<int64_t> input_places_;
  std::vector<int64_t> answer_places_;
  Part calibrating_;
  Part judging_;
};

}  // namespace kiln::quantizer

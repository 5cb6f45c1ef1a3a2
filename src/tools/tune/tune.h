#pragma once

#include <string>

#include "kiln/model.h"
#include "kiln/named_arrays.h"

namespace kiln {

struct TuneReport {
  /// For `Options::tuning`.
  std::string tuning;
  /// The distinct layers that have something to choose, and those for which it changes a choice.
  int layers = 0;
  int changed_layers = 0;
  /// The choices that were timed, and whether none is left to try.
  int candidates = 0;
  bool is_complete = false;
  /// One run by default, and with the tuning.
  double default_seconds = 0;
  double tuned_seconds = 0;
};

/// Times other choices for the model's kernels on these inputs, for about `seconds`. It keeps those
/// that win twice, and none unless the whole model gains.
TuneReport tune(const Model& model, const NamedArrays& inputs, double seconds);

}  // namespace kiln

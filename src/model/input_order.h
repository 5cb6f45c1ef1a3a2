#pragma once

#include <string>
#include <vector>

#include "kiln/info.h"

namespace kiln {

/// What is known of the order in which a caller would pass a model's inputs.
struct InputOrder {
  /// Whether the file or the caller has stated one.
  bool is_stated = false;
  /// Empty if arrays may go to the inputs by position.
  std::string why_names_are_needed;
};

/// `recorded` is the order that the file records, and `listed` the inputs that the caller's options
/// name. Either counts only if it has all the inputs.
InputOrder judge_order(const ModelInfo& info, const std::vector<std::string>& recorded,
                       const std::vector<std::string>& listed);

}  // namespace kiln

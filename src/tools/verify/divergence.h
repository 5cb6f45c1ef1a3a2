#pragma once

#include <optional>
#include <span>

#include "kiln/verify.h"

namespace kiln {

/// Where a model's compiled code first departs from the interpreter.
struct Departure {
  Divergence divergence;
  /// Whether the node is right when every tensor is kept, and so no two nodes share a kernel.
  bool needs_fusion = false;
};

/// Takes the inputs of each run in the order of `Model::info`. Gives nothing if no tensor outside
/// loops and branches differs.
std::optional<Departure> find_departure(const Model& model,
                                        std::span<const std::vector<Array>> runs, double tolerance);

/// Of the model's outputs that do not agree, the one that is computed first, with its node.
std::optional<Divergence> first_wrong_output(const Model& model, const std::vector<Array>& inputs,
                                             const std::vector<Comparison>& outputs);

}  // namespace kiln

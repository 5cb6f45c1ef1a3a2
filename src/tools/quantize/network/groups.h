#pragma once

#include <optional>
#include <vector>

#include "tools/quantize/network/network.h"

namespace kiln::quantizer {

/// Tensors that moves link, and that so have one type and one scale.
struct Group {
  std::vector<int> members;
  /// The tensors whose values it must hold: the members that are computed, and the constants and
  /// the tensors of other groups that are moved into it.
  std::vector<int> sources;
  /// The steps that compute with its members, or give them.
  std::vector<int> neighbours;
  /// The range that a kernel prescribes, or else that training has fixed.
  std::optional<Range> prescribed;
  std::optional<Range> trained;
  /// Whether it leads only to a logarithm, a root or a division, which magnify small errors.
  bool is_delicate = false;
  /// Whether it lies within a recurrent cell, whose errors add up from step to step.
  bool is_recurrent = false;
};

struct Groups {
  std::vector<Group> all;
  /// The group of each tensor. It is -1 for a constant, and for what is not real.
  std::vector<int> of_tensor;
  /// For each input of each step, the group into which that is moved, or -1.
  std::vector<std::vector<int>> of_input;
  /// The same for each output of each subgraph.
  std::vector<std::vector<int>> of_output;
};

Groups find_groups(const Network& network);

}  // namespace kiln::quantizer

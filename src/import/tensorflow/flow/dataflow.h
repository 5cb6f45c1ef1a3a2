#pragma once

#include <algorithm>
#include <compare>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "import/tensorflow/flow/effects.h"
#include "import/tensorflow/flow/node_index.h"
#include "support/function_ref.h"

namespace kiln::tf {

/// One output of a node of a Dataflow.
struct Edge {
  int node = 0;
  int index = 0;
  auto operator<=>(const Edge&) const = default;
};

/// A Bool tensor, or with `equals`, whether an integer tensor has that value.
struct Predicate {
  Edge tensor;
  std::optional<int> equals;
  auto operator<=>(const Predicate&) const = default;
};

struct FlowNode {
  /// Null for an argument and for a result.
  const proto::NodeDef* definition = nullptr;
  std::string_view name;
  std::string_view op;
  std::vector<Edge> inputs;
  /// The nodes that must run first.
  std::vector<int> controls;
  /// The outputs that other nodes read, ascending.
  std::vector<int> used_outputs;
  /// Whether the node must run even if nothing reads its outputs.
  bool is_awaited = false;
  Effect effect = Effect::None;
  /// Whether the functions that it calls have even the effects that none of their results and
  /// control outputs waits for.
  bool runs_loose_effects = false;
  /// Whether it is there only to give an order, and need not be imported. See trim.h.
  bool is_idle = false;
  /// The positions, ascending, of the inputs that the functions which it calls do not need.
  std::vector<int> ignored_inputs;

  bool needs_input(int position) const {
    return !is_idle && !std::ranges::binary_search(ignored_inputs, position);
  }
};

/// The part of a graph or function that some tensors need, with every name resolved.
struct Dataflow {
  /// The first nodes are the arguments, in order. Each has one output.
  std::vector<FlowNode> nodes;
  int argument_count = 0;
  /// For each wanted tensor, a node that has it as its only input and its only output.
  std::vector<int> results;
  /// Nodes that run for their effects.
  std::vector<int> effects;

  bool uses_argument(int argument) const { return !nodes[argument].used_outputs.empty(); }
};

/// Walks back from `results` and from the nodes `awaited`, stopping at `arguments`.
Dataflow prune(const NodeIndex& index, Effects& effects, std::span<const SourceTensor> arguments,
               std::span<const SourceTensor> results, std::span<const int> awaited = {});

}  // namespace kiln::tf

#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace kiln {

/// What is known of the elements of a Float64 value, in every run.
struct Float64Facts {
  /// What comes of computing it in Float32. Each is better than the one before.
  enum class Narrowed : uint8_t {
    /// Digits may cancel, or a step may overflow or cross a threshold.
    Wrong,
    /// It is the value after a few roundings, the last of which may overflow or underflow.
    Last,
    /// It is the value after a few roundings.
    Near,
    Exact,
  };

  Narrowed narrowed = Narrowed::Wrong;
  /// Whether it holds whole numbers that Int64 arithmetic gives exactly.
  bool is_whole = false;
  bool may_be_negative = true;
  /// The range of the finite magnitudes other than zero.
  double smallest = 0;
  double largest = 0;
};

/// The facts of each Float64 node that is not Wrong or is whole.
std::unordered_map<const Node*, Float64Facts> find_float64_facts(const Graph& graph);

}  // namespace kiln

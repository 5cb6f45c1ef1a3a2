#pragma once

#include <vector>

#include "graph/graph.h"

namespace kiln::reference {

/// Runs a graph with plain loops. It is the oracle for the kernels, and shares no code with them.
class Interpreter {
 public:
  /// The graph must outlive the interpreter.
  explicit Interpreter(const Graph& graph);

  /// Takes an array for each input, in order. Throws Error if they do not suit or the run fails.
  std::vector<Array> run(const std::vector<Array>& inputs);

  /// Returns all state to its initial value.
  void reset();

  /// The value of a state. Replace it rather than writing to it: it may be the initial value.
  Array& state(size_t number) { return states_.at(number); }
  /// The bytes of a state that is a table. Empty while it has its first value.
  std::vector<std::byte>& table(size_t number) { return tables_.at(number); }

 private:
  const Graph& graph_;
  std::vector<Array> states_;
  std::vector<std::vector<std::byte>> tables_;
};

}  // namespace kiln::reference

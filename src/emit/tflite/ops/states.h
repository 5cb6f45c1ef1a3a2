#pragma once

// The graph's states. Each is the resource variable of its name, but for a random seed.

#include <vector>

#include "emit/tflite/writer.h"
#include "graph/graph.h"

namespace kiln::emit_tflite {

/// A held tensor. A seed is drawn afresh in each run.
Tensor read_state(Writer& writer, const State& state);
void write_state(const State& state, const Tensor& held);
void write_initial_value(Writer& writer, const State& state);

/// Gives the recurrent states their initial values again whenever the interpreter has cleared its
/// variable tensors, as `reset_all_variables` does.
void follow_resets(Writer& writer, const std::vector<State>& states);

}  // namespace kiln::emit_tflite

#pragma once

#include <array>

#include "import/tflite/ops/sequences.h"

namespace kiln::tflite {

/// The tensors of one gate. The last three are optional.
struct Gate {
  /// Its place among the four: input, forget, cell, output.
  size_t position = 0;
  Value input_weights;
  Value recurrent_weights;
  Value bias;
  Value auxiliary_weights;
  Value peephole;
  Value norm;
};

/// One direction of an LSTM.
struct Lstm {
  /// The input gate comes first, unless it is left out and is one minus the forget gate.
  std::vector<Gate> gates;
  /// Optional.
  Value projection;
  Value projection_bias;
  /// [batch, outputs] and [batch, cells].
  Value output_state;
  Value cell_state;

  bool has_input_gate() const { return gates.size() == 4; }
  size_t forget_gate() const { return gates.size() - 3; }
  size_t cell_gate() const { return gates.size() - 2; }
  size_t output_gate() const { return gates.size() - 1; }

  /// One tensor of every gate.
  Values each(Value Gate::* tensor) const;
};

// Each gives the outputs, and the output state and cell state.

/// With float or hybrid weights.
SequenceResult run_real_lstm(Builder& b, const SourceOp& source, const Lstm& lstm,
                             const SequenceInputs& inputs);
/// With 8-bit activations and weights, and 16-bit gates and cells.
SequenceResult run_integer_lstm(Builder& b, const SourceOp& source, const Lstm& lstm, Value x);

/// The single-matrix cell of older files, in its unsigned 8-bit form: (output, cell state).
Values integer_basic_cell(Builder& b, const SourceOp& source);

}  // namespace kiln::tflite

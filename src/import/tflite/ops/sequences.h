#pragma once

#include "compose/flow/sequence.h"
#include "import/tflite/flow/source_op.h"

namespace kiln::tflite {

/// A recurrent op's input as [time, batch, features]. One of rank 2 is a single step, and none
/// stays none.
Value to_time_major(Builder& b, const SourceOp& source, Value x);

/// Outputs [time, batch, units], laid out as the op's first input is.
Value from_time_major(Builder& b, const SourceOp& source, Value outputs);

/// What one direction of a recurrent op reads, as [time, batch, features].
struct SequenceInputs {
  Value main;
  /// May be none.
  Value auxiliary;
  bool backward = false;
};

/// Runs both directions of a bidirectional op, and gives its outputs. An auxiliary input that has
/// no weights of its own is the backward direction's main input.
Values run_both_directions(Builder& b, const SourceOp& source, size_t auxiliary_input,
                           bool has_auxiliary_weights,
                           FunctionRef<Value(const SequenceInputs&)> run);

}  // namespace kiln::tflite

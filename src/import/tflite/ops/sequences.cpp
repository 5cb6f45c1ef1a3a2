#include "import/tflite/ops/sequences.h"

namespace kiln::tflite {

Value to_time_major(Builder& b, const SourceOp& source, Value x) {
  if (!x) {
    return x;
  }
  if (x.rank() == 2) {
    return b.expand_dims(x, 0);
  }
  if (x.rank() != 3) {
    fail("the input must have rank 2 or 3, but is {}", x.type().to_string());
  }
  return source.options().time_major ? x : b.transpose(x, {1, 0, 2});
}

Value from_time_major(Builder& b, const SourceOp& source, Value outputs) {
  return source.input(0).rank() == 2 ? b.squeeze(outputs, {0}) : to_time_major(b, source, outputs);
}

Values run_both_directions(Builder& b, const SourceOp& source, size_t auxiliary_input,
                           bool has_auxiliary_weights,
                           FunctionRef<Value(const SequenceInputs&)> run) {
  const Value main = to_time_major(b, source, source.input(0, 3));
  const Value other = to_time_major(b, source, source.optional_input(auxiliary_input));
  const Value auxiliary = has_auxiliary_weights ? other : Value{};
  const Value forward = run({.main = main, .auxiliary = auxiliary});
  const Value backward =
      run({.main = other && !auxiliary ? other : main, .auxiliary = auxiliary, .backward = true});
  if (source.options().merge_outputs) {
    return {from_time_major(b, source, b.concat({forward, backward}, -1))};
  }
  return {from_time_major(b, source, forward), from_time_major(b, source, backward)};
}

}  // namespace kiln::tflite

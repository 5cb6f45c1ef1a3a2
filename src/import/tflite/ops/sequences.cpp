#include "import/tflite/ops/sequences.h"

namespace kiln::tflite {

SequenceResult run_sequence(Builder& b, Value inputs, const Values& state, bool backward,
                            SequenceStep step) {
  const Dim length = inputs.dim(0);
  if (length == 1) {
    const Values next = step(b.squeeze(inputs, {0}), state);
    return {.outputs = b.expand_dims(next[0], 0), .state = next};
  }
  Shape shape = state[0].shape();
  shape.insert(shape.begin(), length);
  const Value zeros = b.full(state[0].dtype(), shape, 0);
  if (length == 0) {
    return {.outputs = zeros, .state = state};
  }

  // The loop carries the state, then the outputs so far, then the number of steps done.
  Values initial = state;
  initial.insert(initial.end(), {zeros, b.integer(DType::Int64, 0)});
  const auto has_more = [&](const Values& carried) {
    return b.less(carried.back(), b.from_dim(length, DType::Int64));
  };
  const auto advance = [&](const Values& carried) {
    const Bounds lengths = length.bounds();
    const Dim done = b.to_dim(carried.back(),
                              {.lower = 0, .upper = lengths.upper - (lengths.has_upper() ? 1 : 0)});
    std::vector<Dim> starts(shape.size());
    starts[0] = backward ? length - 1 - done : done;
    Values next = step(b.squeeze(b.slice_axis(inputs, 0, starts[0], 1), {0}),
                       Values(carried.begin(), carried.end() - 2));
    const Value outputs = b.update_slice(carried[state.size()], b.expand_dims(next[0], 0), starts);
    next.insert(next.end(), {outputs, b.add(carried.back(), 1)});
    return next;
  };
  const Values last = b.while_loop(initial, has_more, advance);
  return {.outputs = last[state.size()], .state = Values(last.begin(), last.end() - 2)};
}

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

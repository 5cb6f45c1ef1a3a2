#include "compose/flow/sequence.h"

namespace kiln {

SequenceResult run_sequence(Builder& b, Value inputs, const Values& state, bool backward,
                            SequenceStep step) {
  return run_sequences(b, {inputs}, state, backward, [&](const Values& slices, const Values& last) {
    return step(slices[0], last);
  });
}

SequenceResult run_sequences(Builder& b, const Values& inputs, const Values& state, bool backward,
                             FunctionRef<Values(const Values&, const Values&)> step) {
  const Dim length = inputs[0].dim(0);
  const auto slices_at = [&](const Dim& time) {
    Values slices;
    for (const Value input : inputs) {
      slices.push_back(b.squeeze(length == 1 ? input : b.slice_axis(input, 0, time, 1), {0}));
    }
    return slices;
  };
  if (length == 1) {
    const Values next = step(slices_at(0), state);
    return {.outputs = b.expand_dims(next[0], 0), .state = next};
  }
  Shape shape = state[0].shape();
  shape.insert(shape.begin(), length);
  const Value zeros = b.full(state[0].dtype(), shape, 0);
  if (length == 0) {
    return {.outputs = zeros, .state = state};
  }

  // The loop carries the state, then the outputs so far, then the number of steps done.
  // TFLite Micro has few kernels for 64 bits.
  const DType counter = length.bounds().upper <= INT32_MAX ? DType::Int32 : DType::Int64;
  Values initial = state;
  initial.insert(initial.end(), {zeros, b.integer(counter, 0)});
  const auto has_more = [&](const Values& carried) {
    return b.less(carried.back(), b.from_dim(length, counter));
  };
  const auto advance = [&](const Values& carried) {
    const Bounds lengths = length.bounds();
    const Dim done = b.to_dim(carried.back(),
                              {.lower = 0, .upper = lengths.upper - (lengths.has_upper() ? 1 : 0)});
    std::vector<Dim> starts(shape.size());
    starts[0] = backward ? length - 1 - done : done;
    Values next = step(slices_at(starts[0]), Values(carried.begin(), carried.end() - 2));
    const Value outputs = b.update_slice(carried[state.size()], b.expand_dims(next[0], 0), starts);
    next.insert(next.end(), {outputs, b.add(carried.back(), 1)});
    return next;
  };
  const Values last = b.while_loop(initial, has_more, advance);
  return {.outputs = last[state.size()], .state = Values(last.begin(), last.end() - 2)};
}

}  // namespace kiln

// Plain recurrent layers, and SVDF, which filters each feature's recent values.

#include "compose/quantized/fixed_point.h"
#include "import/tflite/ops/layers.h"
#include "import/tflite/ops/op_table.h"
#include "import/tflite/ops/sequences.h"

namespace kiln::tflite {
namespace {

/// One direction, whose weights, recurrent weights, bias and state are the inputs from `first` on.
Value run_rnn(Builder& b, const SourceOp& source, const SequenceInputs& inputs, size_t first,
              size_t auxiliary_weights = 0) {
  const Options& options = source.options();
  const Value x = require_plain(inputs.main);
  const auto weights = [&](size_t index) { return weights_for(b, x, source.input(index, 2), 0); };
  Value sums =
      add_bias(b, real_product(b, x, weights(first), options.asymmetric), source.input(first + 2));
  if (inputs.auxiliary) {
    sums = b.add(sums,
                 real_product(b, inputs.auxiliary, weights(auxiliary_weights), options.asymmetric));
  }
  const Weights recurrent = weights(first + 1);
  const auto step = [&](Value sum, const Values& state) {
    const Value total = b.add(sum, real_product(b, state[0], recurrent, options.asymmetric));
    return Values{activate(b, total, options.activation)};
  };
  const Value state = b.reshape(source.input(first + 3), {x.dim(1), sums.dim(2)});
  const SequenceResult result = run_sequence(b, sums, {state}, inputs.backward, step);
  source.update(first + 3, result.state[0]);
  return result.outputs;
}

Value import_rnn(Builder& b, const SourceOp& source) {
  const Value x = to_time_major(b, source, source.input(0));
  return from_time_major(b, source, run_rnn(b, source, {.main = x}, 1));
}

Values import_bidirectional_rnn(Builder& b, const SourceOp& source) {
  const auto run = [&](const SequenceInputs& inputs) {
    return run_rnn(b, source, inputs, inputs.backward ? 5 : 1, inputs.backward ? 11 : 10);
  };
  return run_both_directions(b, source, 9, static_cast<bool>(source.optional_input(10)), run);
}

/// Appends the newest features to the state, and sums them by `time_weights` and then by rank.
Value filter_history(Builder& b, const SourceOp& source, Value features, Value time_weights,
                     int32_t zero_point = 0) {
  const Dim& batch = features.dim(0);
  const Dim& filters = features.dim(1);
  const Dim& memory = time_weights.dim(1);
  const int32_t rank = source.options().rank;
  if (rank < 1) {
    fail("the rank must be positive, not {}", rank);
  }
  const Value state = source.input(4);
  const Value old = b.reshape(b.with_quantization(state, nullptr), {batch, filters, memory});
  const Value history =
      b.concat({b.slice_axis(old, 2, 1, memory - 1), b.expand_dims(features, 2)}, 2);
  source.update(4, history);
  const Value values = b.cast(history, time_weights.dtype());
  const Value terms = b.mul(zero_point == 0 ? values : b.sub(values, zero_point), time_weights);
  const Value grouped = b.reshape(terms, {batch, floor_div(filters, rank), memory * rank});
  return add_bias(b, b.reduce(Combiner::Sum, grouped, {2}, false), source.optional_input(3));
}

Value import_svdf(Builder& b, const SourceOp& source) {
  const Value x = source.input(0, 2);
  const Weights weights = weights_for(b, x, source.input(1, 2), 0);
  Value time_weights = source.input(2, 2);
  if (!is_quantized(x)) {
    if (is_quantized(time_weights)) {
      const Weights signed_weights = weights_for(b, x, time_weights, 0);
      time_weights =
          b.mul(b.cast(signed_weights.values, x.dtype()), encoding_of(time_weights).scale);
    }
    const Value features = real_product(b, x, weights, source.options().asymmetric);
    return activate(b, filter_history(b, source, features, time_weights),
                    source.options().activation);
  }
  const Encoding state = encoding_of(source.input(4));
  const Encoding output = source.declared_encoding();
  const Value features =
      requantize(b, b.matmul(x, weights.values, false, true),
                 encoding_of(x).scale * weights.scales[0] / state.scale, state, true);
  const float scale = state.scale * encoding_of(time_weights).scale;
  if (source.repeats_faults()) {
    // TFLite's integer form ignores the activation, and the zero point of the state.
    const Value sums = filter_history(b, source, features, b.cast(time_weights, DType::Int32));
    return requantize(b, sums, scale / output.scale, output, source.exact());
  }
  const Value sums =
      filter_history(b, source, features, centered(b, time_weights), state.zero_point);
  if (is_clamp(source.activation())) {
    return requantize(b, sums, scale / output.scale, source.output_encoding(), source.exact());
  }
  const Value real = b.mul(b.cast(sums, DType::Float32), scale);
  return store_real(b, activate(b, real, source.activation()), output);
}

}  // namespace

OpRows rnn_ops() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_RNN", import_bidirectional_rnn},
      {"RNN", import_rnn},
      {"SVDF", import_svdf},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", import_rnn},
  };
}

}  // namespace kiln::tflite

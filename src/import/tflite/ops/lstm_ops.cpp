#include "compose/ops/slicing.h"
#include "import/tflite/ops/layers.h"
#include "import/tflite/ops/lstm.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

/// Where one direction's groups of tensors begin among an op's inputs. Zero for a group it lacks.
struct Layout {
  size_t weights;
  size_t state;
  size_t norms = 0;
  size_t auxiliary_weights = 0;
};

Lstm read_lstm(Builder& b, const SourceOp& source, const Layout& layout, const Dim& batch) {
  const auto optional = [&](size_t group, size_t offset) {
    const Value value = group == 0 ? Value{} : source.optional_input(group + offset);
    return value && value.type().size() != 0 ? value : Value{};
  };
  // The first group holds 4 input weights, 4 recurrent weights, 3 peepholes, 4 biases, and the
  // projection with its bias.
  const size_t first = layout.weights;
  Lstm lstm{.projection = optional(first, 15), .projection_bias = optional(first, 16)};
  for (size_t gate = optional(first, 0) ? 0 : 1; gate < 4; ++gate) {
    lstm.gates.push_back(
        {.position = gate,
         .input_weights = source.input(first + gate, 2),
         .recurrent_weights = source.input(first + 4 + gate),
         .bias = source.input(first + 11 + gate, 1),
         .auxiliary_weights = optional(layout.auxiliary_weights, gate),
         .peephole = gate == 2 ? Value{} : optional(first, 8 + std::min<size_t>(gate, 2)),
         .norm = optional(layout.norms, gate)});
  }
  const Gate& last = lstm.gates.back();
  lstm.output_state =
      b.reshape(source.input(layout.state), {batch, last.recurrent_weights.dim(-1)});
  lstm.cell_state = b.reshape(source.input(layout.state + 1), {batch, last.input_weights.dim(0)});
  return lstm;
}

Value run_lstm(Builder& b, const SourceOp& source, const Layout& layout,
               const SequenceInputs& inputs) {
  const Lstm lstm = read_lstm(b, source, layout, inputs.main.dim(1));
  const SequenceResult result = is_quantized(inputs.main)
                                    ? run_integer_lstm(b, source, lstm, inputs.main)
                                    : run_real_lstm(b, source, lstm, inputs);
  source.update(layout.state, result.state[0]);
  source.update(layout.state + 1, result.state[1]);
  return result.outputs;
}

Value import_sequence_lstm(Builder& b, const SourceOp& source) {
  const Value x = to_time_major(b, source, source.input(0));
  return from_time_major(
      b, source, run_lstm(b, source, {.weights = 1, .state = 18, .norms = 20}, {.main = x}));
}

Values import_bidirectional_lstm(Builder& b, const SourceOp& source) {
  constexpr Layout kForward{.weights = 1, .state = 35, .auxiliary_weights = 40};
  constexpr Layout kBackward{.weights = 18, .state = 37, .auxiliary_weights = 44};
  const auto run = [&](const SequenceInputs& inputs) {
    return run_lstm(b, source, inputs.backward ? kBackward : kForward, inputs);
  };
  const Value forget_weights = source.optional_input(kForward.auxiliary_weights + 1);
  return run_both_directions(b, source, 39, forget_weights && forget_weights.type().size() != 0,
                             run);
}

/// (input, last output, weights, bias, last cell state). Its gates: input, cell, forget, output.
Values real_basic_cell(Builder& b, const SourceOp& source) {
  const Value joined = b.concat({source.input(0), source.input(1)}, -1);
  const Value sums = add_bias(b, b.matmul(joined, source.input(2), false, true), source.input(3));
  const Values parts = split_evenly(b, sums, -1, 4);
  const auto gated = [&](size_t gate, Value x) {
    return b.mul(b.unary(UnaryKind::Sigmoid, parts[gate]), x);
  };
  const Value cell = b.add(gated(0, b.unary(UnaryKind::Tanh, parts[1])), gated(2, source.input(4)));
  return {gated(3, b.unary(UnaryKind::Tanh, cell)), cell};
}

Values import_lstm(Builder& b, const SourceOp& source) {
  if (!source.options().basic_cell) {
    return {import_sequence_lstm(b, source)};
  }
  const Values results =
      is_quantized(source.input(0)) ? integer_basic_cell(b, source) : real_basic_cell(b, source);
  source.update(1, results[0]);
  source.update(4, results[1]);
  return results;
}

}  // namespace

Values Lstm::each(Value Gate::* tensor) const {
  Values tensors;
  for (const Gate& gate : gates) {
    if (!(gate.*tensor)) {
      fail("gate {} lacks a tensor that another gate has", gate.position);
    }
    tensors.push_back(gate.*tensor);
  }
  return tensors;
}

OpRows lstm_ops() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", import_bidirectional_lstm},
      {"LSTM", import_lstm},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", import_sequence_lstm},
  };
}

}  // namespace kiln::tflite

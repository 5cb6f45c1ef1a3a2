// The fused recurrent cells.

#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

Value sigmoid(Builder& b, Value x) {
  return b.unary(UnaryKind::Sigmoid, x);
}

Value tanh(Builder& b, Value x) {
  return b.unary(UnaryKind::Tanh, x);
}

Value dense(Builder& b, Value x, Value state, Value weights, Value bias) {
  return b.add(b.matmul(b.concat({x, state}, 1), weights), bias);
}

struct LstmCell {
  /// The weights, the three peepholes and the bias.
  Values parameters;
  float forget_bias;
  float clip;
  bool has_peepholes;
  /// Whether the gates are ordered input, forget, cell, output; else input, cell, forget, output.
  bool forget_comes_second;

  static constexpr int kState = 1;
  static constexpr int kOutput = 6;

  /// The op's outputs: i, cs, f, o, ci, co, h.
  Values step(Builder& b, Value x, Value state, Value output) const {
    const Value gates = dense(b, x, output, parameters[0], parameters[4]);
    const Dim& units = state.dim(1);
    b.require_equal(gates.dim(1), units * 4, "the number of gates");
    const auto gate = [&](int index) { return b.slice_axis(gates, 1, units * index, units); };
    const auto peep = [&](Value sum, int peephole, Value seen) {
      return sigmoid(b, has_peepholes ? b.add(sum, b.mul(seen, parameters[peephole])) : sum);
    };
    const Value input_gate = peep(gate(0), 1, state);
    const Value forget_gate = peep(b.add(gate(forget_comes_second ? 1 : 2), forget_bias), 2, state);
    const Value candidate = tanh(b, gate(forget_comes_second ? 2 : 1));
    Value next = b.add(b.mul(candidate, input_gate), b.mul(state, forget_gate));
    next = clip > 0 ? b.clamp(next, -clip, clip) : next;
    const Value output_gate = peep(gate(3), 3, next);
    const Value squashed = tanh(b, next);
    return {input_gate,
            next,
            forget_gate,
            output_gate,
            candidate,
            squashed,
            b.mul(squashed, output_gate)};
  }
};

LstmCell read_cell(const SourceNode& node, int first_parameter) {
  const bool is_v2 = node.op() == "BlockLSTMV2";
  return {node.inputs(first_parameter, 5), is_v2 ? 0 : node.real("forget_bias", 1),
          node.real("cell_clip", is_v2 ? 0 : 3), node.flag("use_peephole", false), is_v2};
}

Values lstm_block_cell(Builder& b, const SourceNode& node) {
  return read_cell(node, 3).step(b, node.input(0), node.input(1), node.input(2));
}

/// Runs the cell for the first `seq_len_max` steps; the outputs are zero after them.
Values block_lstm(Builder& b, const SourceNode& node) {
  const LstmCell cell = read_cell(node, 4);
  const Value steps = b.cast(b.reshape(node.input(0), {}), DType::Int64);
  const Value x = node.input(1);
  const Shape state_shape{x.dim(1), node.input(2).dim(1)};
  constexpr int kFirstSequence = 3;
  Values initial{b.integer(DType::Int64, 0),
                 b.require_shape(node.input(2), state_shape, "the cell state"),
                 b.require_shape(node.input(3), state_shape, "the previous output")};
  initial.resize(kFirstSequence + LstmCell::kOutput + 1,
                 b.full(x.dtype(), {x.dim(0), state_shape[0], state_shape[1]}, 0));
  const Values results = b.while_loop(
      initial, [&](const Values& now) { return b.less(now[0], steps); },
      [&](const Values& now) {
        const Dim time = b.to_dim(now[0], {.lower = 0});
        const Values outputs =
            cell.step(b, b.squeeze(b.slice_axis(x, 0, time, 1), {0}), now[1], now[2]);
        Values next{b.add(now[0], 1.0), outputs[LstmCell::kState], outputs[LstmCell::kOutput]};
        for (const Value output : outputs) {
          next.push_back(b.update_slice(now[next.size()], b.expand_dims(output, 0), {time, 0, 0}));
        }
        return next;
      });
  return {results.begin() + kFirstSequence, results.end()};
}

Values gru_block_cell(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const Value state = node.input(1);
  const Dim& units = state.dim(1);
  const Value gates = sigmoid(b, dense(b, x, state, node.input(2), node.input(4)));
  b.require_equal(gates.dim(1), units * 2, "the number of gates");
  const Value reset = b.slice_axis(gates, 1, 0, units);
  const Value update = b.slice_axis(gates, 1, units, units);
  const Value candidate = tanh(b, dense(b, x, b.mul(state, reset), node.input(3), node.input(5)));
  return {reset, update, candidate, b.add(b.mul(update, b.sub(state, candidate)), candidate)};
}

}  // namespace

OpRows rnn_ops() {
  return {
      {"BlockLSTM", block_lstm, "i cs f o ci co h"},
      {"BlockLSTMV2", block_lstm, "i cs f o ci co h"},
      {"GRUBlockCell", gru_block_cell, "r u c h"},
      {"LSTMBlockCell", lstm_block_cell, "i cs f o ci co h"},
  };
}

}  // namespace kiln::tf

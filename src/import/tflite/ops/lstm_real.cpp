#include "compose/ops/slicing.h"
#include "import/tflite/ops/layers.h"
#include "import/tflite/ops/lstm.h"

namespace kiln::tflite {
namespace {

Value clip(Builder& b, Value x, float limit) {
  return limit > 0 ? b.clamp(x, -limit, limit) : x;
}

/// All gates' weights are joined, so that a step has one product, and the inputs' product is taken
/// for the whole sequence ahead of the loop.
class RealLstm {
 public:
  RealLstm(Builder& b, const Options& options, const Lstm& lstm)
      : b_(b),
        options_(options),
        lstm_(lstm),
        recurrent_(stack_weights(b, lstm.output_state, lstm.each(&Gate::recurrent_weights))) {}

  Value input_sums(const SequenceInputs& inputs) const {
    const auto product = [&](Value x, Value Gate::* weights) {
      return real_product(b_, x, stack_weights(b_, x, lstm_.each(weights)), options_.asymmetric);
    };
    Value sums = product(inputs.main, &Gate::input_weights);
    if (!is_normalized()) {
      sums = add_bias(b_, sums, b_.concat(lstm_.each(&Gate::bias), 0));
    }
    return inputs.auxiliary ? b_.add(sums, product(inputs.auxiliary, &Gate::auxiliary_weights))
                            : sums;
  }

  Values step(Value input_sums, Value output, Value cell) const {
    const Values sums =
        split_evenly(b_, b_.add(input_sums, recurrent_sums(output)), -1, std::ssize(lstm_.gates));
    const auto logistic_gate = [&](size_t index, Value seen_cell) {
      return b_.unary(UnaryKind::Sigmoid, finish_sum(sums, index, seen_cell));
    };
    const Value forget = logistic_gate(lstm_.forget_gate(), cell);
    const Value admit =
        lstm_.has_input_gate() ? logistic_gate(0, cell) : b_.sub(b_.scalar_like(cell, 1), forget);
    const Value update =
        activate(b_, finish_sum(sums, lstm_.cell_gate(), cell), options_.activation);
    cell = clip(b_, b_.add(b_.mul(forget, cell), b_.mul(admit, update)), options_.cell_clip);
    output =
        b_.mul(logistic_gate(lstm_.output_gate(), cell), activate(b_, cell, options_.activation));
    if (lstm_.projection) {
      const Weights projection = weights_for(b_, output, lstm_.projection, 0);
      output = real_product(b_, output, projection, options_.asymmetric);
      output = clip(b_, add_bias(b_, output, lstm_.projection_bias), options_.projection_clip);
    }
    return {output, cell};
  }

 private:
  bool is_normalized() const { return static_cast<bool>(lstm_.gates.back().norm); }

  Value recurrent_sums(Value output) const {
    if (recurrent_.values.rank() != 1) {
      return real_product(b_, output, recurrent_, options_.asymmetric);
    }
    // Vectors stand for diagonal matrices.
    return b_.mul(b_.concat(Values(lstm_.gates.size(), output), -1), recurrent_.values);
  }

  Value finish_sum(const Values& sums, size_t index, Value cell) const {
    const Gate& gate = lstm_.gates[index];
    Value sum = sums[index];
    if (gate.peephole) {
      const Weights peephole = weights_for(b_, cell, gate.peephole, 0);
      const Value weights = b_.cast(peephole.values, cell.dtype());
      sum = b_.add(sum, b_.mul(cell, peephole.is_quantized() ? b_.mul(weights, peephole.scales[0])
                                                             : weights));
    }
    if (is_normalized()) {
      sum = b_.add(b_.mul(b_.layer_norm(sum, 1e-8F), lstm_.each(&Gate::norm)[index]), gate.bias);
    }
    return sum;
  }

  Builder& b_;
  const Options& options_;
  const Lstm& lstm_;
  Weights recurrent_;
};

}  // namespace

SequenceResult run_real_lstm(Builder& b, const SourceOp& source, const Lstm& lstm,
                             const SequenceInputs& inputs) {
  const RealLstm real(b, source.options(), lstm);
  return run_sequence(
      b, real.input_sums(inputs), {lstm.output_state, lstm.cell_state}, inputs.backward,
      [&](Value sums, const Values& state) { return real.step(sums, state[0], state[1]); });
}

}  // namespace kiln::tflite

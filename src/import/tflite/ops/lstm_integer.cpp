// Integer LSTMs feed their own rounding back in, so they are exact in every mode.

#include <algorithm>
#include <cmath>

#include "compose/ops/slicing.h"
#include "compose/quantized/fixed_point.h"
#include "compose/quantized/tables.h"
#include "import/tflite/ops/layers.h"
#include "import/tflite/ops/lstm.h"

namespace kiln::tflite {
namespace {

/// The integer bits of a gate's sum.
constexpr int kGateBits = 3;
/// The intermediate tensors are the four gates' sums and then the output before projection.
constexpr size_t kHidden = 4;

Value saturate(Builder& b, Value x) {
  return b.clamp(x, -32768, 32767);
}

Value wide_product(Builder& b, Value x, Value y) {
  return b.mul(b.cast(x, DType::Int32), b.cast(y, DType::Int32));
}

/// The integer bits of an Int16 cell state.
int cell_bits(Value cell_state) {
  const std::optional<int> power = exact_log2(encoding_of(cell_state).scale);
  if (cell_state.dtype() != DType::Int16 || !power || *power < -15 || *power > -9) {
    fail("the cell state must be int16, with a scale from 2^-15 to 2^-9 that is a power of two");
  }
  return 15 + *power;
}

/// Normalises the rows of a gate's sums, keeping ten fractional bits in between.
Value normalize(Builder& b, Value sums, Value weights, Value bias) {
  const Value wide = b.cast(sums, DType::Int64);
  const int64_t count = std::max<int64_t>(sums.dim(-1).value(), 1);
  const auto total = [&](Value x) { return b.reduce(Combiner::Sum, x, {-1}, true); };
  const Value mean = b.div(shift_left(b, total(wide), 10), b.integer(DType::Int64, count));
  const Value squares = b.mul(total(b.mul(wide, wide)), b.integer(DType::Int64, (1 << 20) / count));
  const Value variance = b.cast(b.div(b.sub(squares, b.mul(mean, mean)), 1 << 20), DType::Int32);

  const float scale = encoding_of(weights).scale;
  const Value guard = b.scalar_like(variance, std::clamp(std::floor(10000 * scale), 1.0F, 1e9F));
  const Value guarded = b.select(b.less(variance, b.scalar_like(variance, 1)), guard, variance);
  const Value deviations = b.sub(shift_left(b, sums, 10), b.cast(mean, DType::Int32));
  const Value normal = rescale(b, deviations, fixed_inverse_sqrt(b, guarded));
  const Value weighted = add_bias(b, wide_product(b, normal, weights), bias);
  return saturate(b, rescale(b, scale_by_power(b, weighted, -10), std::ldexp(scale, 12)));
}

class IntegerLstm {
 public:
  IntegerLstm(Builder& b, const SourceOp& source, const Lstm& lstm)
      : b_(b),
        source_(source),
        lstm_(lstm),
        output_(encoding_of(lstm.output_state)),
        cell_bits_(cell_bits(lstm.cell_state)),
        recurrent_(stack_weights(b, lstm.output_state, lstm.each(&Gate::recurrent_weights))) {}

  Value input_sums(Value x) const {
    const Weights weights = stack_weights(b_, x, lstm_.each(&Gate::input_weights));
    Value sums = b_.matmul(x, weights.values, false, true);
    if (!is_normalized()) {
      Values biases = lstm_.each(&Gate::bias);
      for (Value& bias : biases) {
        bias = b_.cast(bias, DType::Int32);
      }
      sums = add_bias(b_, sums, b_.concat(biases, 0));
    }
    return saturate(b_, to_gate_units(sums, weights, encoding_of(x).scale));
  }

  Values step(Value input_sums, Value output, Value cell) const {
    const Value products =
        b_.matmul(with_zero_point(b_, output, output_.zero_point), recurrent_.values, false, true);
    const Value all = b_.add(input_sums, to_gate_units(products, recurrent_, output_.scale));
    const Values sums = split_evenly(b_, saturate(b_, all), -1, std::ssize(lstm_.gates));
    const auto logistic_gate = [&](size_t index, Value seen_cell) {
      return fixed_logistic(b_, finish_sum(sums, index, seen_cell), kGateBits);
    };
    const Value forget = logistic_gate(lstm_.forget_gate(), cell);
    const Value admit = lstm_.has_input_gate() ? logistic_gate(0, cell)
                                               : b_.sub(b_.scalar_like(forget, 32767), forget);
    const Value update = fixed_tanh(b_, finish_sum(sums, lstm_.cell_gate(), cell), kGateBits);
    const Value next =
        b_.add(scale_by_power(b_, wide_product(b_, forget, cell), -15),
               scale_by_power(b_, wide_product(b_, admit, update), -15 - cell_bits_));
    cell = clip(narrow(b_, next, DType::Int16), source_.options().cell_clip,
                encoding_of(lstm_.cell_state));
    const Value hidden = wide_product(b_, logistic_gate(lstm_.output_gate(), cell),
                                      fixed_tanh(b_, cell, cell_bits_));
    return {project(hidden), cell};
  }

 private:
  bool is_normalized() const { return static_cast<bool>(lstm_.gates.back().norm); }

  float gate_scale(size_t index) const {
    return is_normalized() ? source_.intermediate_encoding(lstm_.gates[index].position).scale
                           : std::ldexp(1.0F, kGateBits - 15);
  }

  /// Rescales the products of all gates at once.
  Value to_gate_units(Value sums, const Weights& weights, float scale) const {
    const size_t cells = weights.scales.size() / lstm_.gates.size();
    if (cells == 0 || weights.scales.size() % lstm_.gates.size() != 0) {
      fail("the gates must have equally many cells, and at least one");
    }
    std::vector<double> multipliers;
    for (size_t gate = 0; gate < lstm_.gates.size(); ++gate) {
      const float unit = gate_scale(gate);
      for (const float weight_scale : std::span(weights.scales).subspan(gate * cells, cells)) {
        multipliers.push_back(weight_scale * scale / unit);
      }
    }
    return rescale(b_, sums, multipliers);
  }

  Value finish_sum(const Values& sums, size_t index, Value cell) const {
    const Gate& gate = lstm_.gates[index];
    Value sum = sums[index];
    if (gate.peephole) {
      const float multiplier =
          std::ldexp(encoding_of(gate.peephole).scale, cell_bits_ - 15) / gate_scale(index);
      const Value seen = rescale(b_, wide_product(b_, gate.peephole, cell), multiplier);
      sum = saturate(b_, b_.add(sum, seen));
    }
    if (is_normalized()) {
      sum = normalize(b_, sum, lstm_.each(&Gate::norm)[index], gate.bias);
    }
    return b_.cast(sum, DType::Int16);
  }

  /// TFLite counts the limit from a stored zero, whatever the zero point.
  Value clip(Value x, float limit, const Encoding& encoding) const {
    if (limit > 0 && encoding.zero_point != 0 && !source_.repeats_faults()) {
      const Encoding limited = encoding.limited_to(-limit, limit);
      return b_.clamp(x, limited.lowest, limited.highest);
    }
    const double steps = std::floor(std::fmin(limit / encoding.scale, encoding.highest));
    return limit > 0 && steps > 0 ? b_.clamp(x, -steps, steps) : x;
  }

  /// From the Int32 product of the output gate and the cell's tanh.
  Value project(Value product) const {
    // TFLite negates the zero point before a projection, and without one ignores the output's.
    const bool is_faulty = source_.repeats_faults();
    const Encoding declared =
        lstm_.projection || is_faulty ? source_.intermediate_encoding(kHidden) : output_;
    const auto multiplier = static_cast<float>(std::ldexp(1.0 / declared.scale, -30));
    Encoding hidden = output_;
    hidden.zero_point = lstm_.projection && is_faulty ? -declared.zero_point : declared.zero_point;
    const Value stored = store_steps(b_, rescale(b_, product, multiplier), hidden);
    if (!lstm_.projection) {
      return stored;
    }
    const Value x = with_zero_point(b_, stored, hidden.zero_point);
    const Weights weights = weights_for(b_, x, lstm_.projection, 0);
    const Value sums =
        add_bias(b_, b_.matmul(x, weights.values, false, true), lstm_.projection_bias);
    const Value output =
        requantize(b_, sums, weights.scales[0] * declared.scale / output_.scale, output_, true);
    return clip(output, source_.options().projection_clip, source_.output_encoding());
  }

  Builder& b_;
  const SourceOp& source_;
  const Lstm& lstm_;
  Encoding output_;
  int cell_bits_;
  Weights recurrent_;
};

}  // namespace

SequenceResult run_integer_lstm(Builder& b, const SourceOp& source, const Lstm& lstm, Value x) {
  if (x.dtype() != DType::Int8 || source.intermediate_count() != kHidden + 1) {
    fail("an integer LSTM must have an int8 input and {} intermediate tensors, not {} and {}",
         kHidden + 1, name_of(x.dtype()), source.intermediate_count());
  }
  if (source.options().activation != Activation::Tanh && !source.repeats_faults()) {
    fail(
        "an integer LSTM must have the activation TANH\n"
        "hint: --exact uses TANH whatever the model says, as TFLite does");
  }
  const IntegerLstm integer(b, source, lstm);
  const Values state{b.with_quantization(lstm.output_state, nullptr),
                     b.with_quantization(lstm.cell_state, nullptr)};
  return run_sequence(b, integer.input_sums(x), state, false, [&](Value sums, const Values& last) {
    return integer.step(sums, last[0], last[1]);
  });
}

Values integer_basic_cell(Builder& b, const SourceOp& source) {
  // Activations span -1 to 1.
  constexpr int kZeroPoint = 128;
  const Value joined = b.concat({with_zero_point(b, source.input(0), kZeroPoint),
                                 with_zero_point(b, source.input(1), kZeroPoint)},
                                -1);
  const Value bias = source.input(3);
  const Value sums = add_bias(b, b.matmul(joined, source.input(2), false, true), bias);
  const double multiplier = std::ldexp(encoding_of(bias).scale, 15 - kGateBits);
  const Values parts =
      split_evenly(b, narrow(b, rescale(b, sums, multiplier), DType::Int16), -1, 4);
  const auto gated = [&](size_t gate, Value x) {
    return multiply_high(b, fixed_logistic(b, parts[gate], kGateBits), x);
  };
  const int bits = cell_bits(source.input(4));
  const Value update = scale_by_power(b, gated(0, fixed_tanh(b, parts[1], kGateBits)), -bits);
  const Value kept = gated(2, source.input(4));
  const Value cell =
      narrow(b, b.add(b.cast(update, DType::Int32), b.cast(kept, DType::Int32)), DType::Int16);
  const Value output =
      gated(3, fixed_tanh(b, scale_by_power(b, cell, bits - kGateBits), kGateBits));
  return {narrow(b, b.add(scale_by_power(b, output, -8), kZeroPoint), DType::UInt8), cell};
}

}  // namespace kiln::tflite

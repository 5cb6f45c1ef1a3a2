#include <algorithm>
#include <cmath>

#include "compose/quantized/fixed_point.h"
#include "import/tflite/ops/op_table.h"
#include "import/tflite/ops/sequences.h"

namespace kiln::tflite {
namespace {

/// Ascending and distinct.
std::vector<int64_t> reduced_axes(Builder& b, const SourceOp& source) {
  const int rank = source.input(0).rank();
  if (rank == 0) {
    return {};
  }
  std::vector<int64_t> axes = b.require_integers(source.input(1), "the axes");
  for (int64_t& axis : axes) {
    axis = normalize_axis(axis, rank);
  }
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return axes;
}

Dim reduced_count(Value x, const std::vector<int64_t>& axes) {
  Dim count = 1;
  for (const int64_t axis : axes) {
    count = count * x.dim(axis);
  }
  return count;
}

/// multiplier / count, keeping as many of the mantissa's bits as TFLite does.
Scaling divided(Builder& b, const Multiplier& multiplier, const Dim& count) {
  const Value divisor = b.from_dim(max(count, 1), DType::Int64);
  const Value log2 =
      b.sub(b.scalar_like(divisor, 63), b.unary(UnaryKind::CountLeadingZeros, divisor));
  const Value shift = b.min(log2, std::min(32, 31 + multiplier.exponent));
  const Value raised =
      b.binary(BinaryKind::ShiftLeft, b.scalar_like(divisor, multiplier.mantissa), shift);
  return {
      .mantissa = b.cast(b.div(raised, divisor), DType::Int32),
      .exponent = b.cast(b.sub(b.scalar_like(shift, multiplier.exponent), shift), DType::Int32)};
}

Value quantized_sum(Builder& b, const SourceOp& source, bool is_mean) {
  const Value x = source.input(0);
  const Encoding input = encoding_of(x);
  const Encoding output = source.output_encoding();
  const std::vector<int64_t> axes = reduced_axes(b, source);
  const Dim count = reduced_count(x, axes);
  const Value stored =
      b.reduce(Combiner::Sum, b.cast(x, DType::Int32), axes, source.options().keep_dims);
  const Value sums = b.sub(stored, b.from_dim(count * input.zero_point, DType::Int32));
  const double multiplier = double{input.scale} / output.scale;
  if (!is_mean) {
    return requantize(b, sums, multiplier, output, source.exact());
  }
  if (source.exact()) {
    return store_steps(b, rescale(b, sums, divided(b, to_multiplier(multiplier), count)), output);
  }
  const Value factor = b.div(b.scalar(DType::Float32, past_ties(multiplier)),
                             b.from_dim(max(count, 1), DType::Float32));
  return store_real_steps(b, b.mul(b.cast(sums, DType::Float32), factor), output);
}

/// Each partial product is rescaled by an equal share of the whole multiplier, so order matters.
Value quantized_product(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  const Encoding output = source.output_encoding();
  const std::vector<int64_t> axes = reduced_axes(b, source);
  const int64_t count = reduced_count(x, axes).value();
  const double multiplier =
      encoding_of(x).scale / std::pow(double{output.scale}, 1.0 / static_cast<double>(count));

  std::vector<int> order(axes.begin(), axes.end());
  Shape kept;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) {
      order.push_back(axis);
      kept.push_back(x.dim(axis));
      shape.push_back(x.dim(axis));
    } else if (source.options().keep_dims) {
      shape.emplace_back(1);
    }
  }
  const Value factors = b.reshape(b.transpose(centered(b, x), order), {count, product(kept)});
  const auto multiply = [&](Value factor, const Values& state) {
    const Value wide = b.mul(b.cast(state[0], DType::Int64), b.cast(factor, DType::Int64));
    return Values{rescale(b, wide, multiplier)};
  };
  const Value first = b.squeeze(b.slice_axis(factors, 0, 0, 1), {0});
  const Value last =
      run_sequence(b, b.slice_axis(factors, 0, 1, count - 1), {first}, false, multiply).state[0];
  return b.reshape(store_steps(b, rescale(b, b.cast(last, DType::Int64), multiplier), output),
                   shape);
}

template <Combiner kCombiner>
Value import_reduce(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (is_quantized(x) && kCombiner == Combiner::Product) {
    return quantized_product(b, source);
  }
  if (is_quantized(x) && (kCombiner == Combiner::Sum || kCombiner == Combiner::Mean)) {
    return quantized_sum(b, source, kCombiner == Combiner::Mean);
  }
  return b.reduce(kCombiner, x, reduced_axes(b, source), source.options().keep_dims);
}

template <Combiner kCombiner>
Value import_arg_reduce(Builder& b, const SourceOp& source) {
  const int64_t axis = b.require_integer(source.input(1), "the axis");
  const Value x = source.input(0);
  Value position = b.arg_reduce(kCombiner, x, axis);
  if (source.repeats_faults() && is_float(x.dtype())) {
    // TFLite 2.19 starts from the first element, and no comparison with NaN is true.
    const Value first = b.squeeze(b.slice_axis(x, axis, 0, 1), {axis});
    position = b.select(b.equal(first, first), position, b.scalar_like(position, 0));
  }
  return b.cast(position, source.output_dtype());
}

Value import_cumsum(Builder& b, const SourceOp& source) {
  return b.scan(Combiner::Sum, require_plain(source.input(0)),
                b.require_integer(source.input(1), "the axis"), source.options().exclusive,
                source.options().reverse);
}

Values import_top_k(Builder& b, const SourceOp& source) {
  const Values top = b.top_k(source.input(0), b.to_dim(source.input(1), {.lower = 0}));
  return {top[0], b.cast(top[1], source.output_dtype(1))};
}

}  // namespace

OpRows reduction_ops() {
  return {
      {"ARG_MAX", import_arg_reduce<Combiner::Max>},
      {"ARG_MIN", import_arg_reduce<Combiner::Min>},
      {"CUMSUM", import_cumsum},
      {"MEAN", import_reduce<Combiner::Mean>},
      {"REDUCE_ALL", import_reduce<Combiner::Min>},
      {"REDUCE_ANY", import_reduce<Combiner::Max>},
      {"REDUCE_MAX", import_reduce<Combiner::Max>},
      {"REDUCE_MIN", import_reduce<Combiner::Min>},
      {"REDUCE_PROD", import_reduce<Combiner::Product>},
      {"SUM", import_reduce<Combiner::Sum>},
      {"TOPK_V2", import_top_k},
  };
}

}  // namespace kiln::tflite

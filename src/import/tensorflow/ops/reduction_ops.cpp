// Reductions, running reductions and order statistics.

#include <algorithm>
#include <cmath>

#include "compose/ops/activations.h"
#include "compose/ops/complex.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

Value reduce_axes(Builder& b, const SourceNode& node, Combiner combiner, Value x) {
  const std::vector<int64_t> axes = b.require_integers(node.input(1), "the axes to reduce");
  return b.reduce(combiner, x, axes, node.flag("keep_dims", false));
}

template <Combiner Kind>
Value reduce(Builder& b, const SourceNode& node) {
  return reduce_axes(b, node, Kind, node.input(0));
}

/// A reduction that treats the parts of complex numbers separately.
template <Combiner Kind>
Value reduce_linear(Builder& b, const SourceNode& node) {
  return map_parts(b, node.input(0), [&](Value x) { return reduce_axes(b, node, Kind, x); });
}

Value reduce_product(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  return is_complex(x) ? from_polar(b, reduce_axes(b, node, Combiner::Product, complex_abs(b, x)),
                                    reduce_axes(b, node, Combiner::Sum, complex_angle(b, x)))
                       : reduce_axes(b, node, Combiner::Product, x);
}

Value euclidean_norm(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const Value norm = widened(b, is_complex(x) ? complex_abs(b, x) : x, [&](Value wide) {
    const Value sum = reduce_axes(b, node, Combiner::Sum, b.mul(wide, wide));
    return b.unary(UnaryKind::Sqrt, is_integer(sum.dtype()) ? b.cast(sum, DType::Float64) : sum);
  });
  return b.cast(norm, x.dtype());
}

Value l2_loss(Builder& b, const SourceNode& node) {
  return widened(b, node.input(0),
                 [&](Value x) { return b.mul(b.reduce_all(Combiner::Sum, b.mul(x, x)), 0.5); });
}

template <Combiner Kind>
Value arg_reduce(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const Value keys = x.dtype() == DType::Bool ? b.cast(x, DType::UInt8) : x;
  return b.cast(b.arg_reduce(Kind, keys, b.require_integer(node.input(1), "the axis")),
                node.dtype("output_type", DType::Int64));
}

Value scan_axis(Builder& b, const SourceNode& node, Combiner combiner, Value x) {
  return b.scan(combiner, x, b.require_integer(node.input(1), "the axis"),
                node.flag("exclusive", false), node.flag("reverse", false));
}

Value cumulative_sum(Builder& b, const SourceNode& node) {
  return map_parts(b, node.input(0), [&](Value x) { return scan_axis(b, node, Combiner::Sum, x); });
}

Value cumulative_product(Builder& b, const SourceNode& node) {
  return scan_axis(b, node, Combiner::Product, node.input(0));
}

Value log_add_exp(Builder& b, Value x, Value y) {
  const Value larger = b.max(x, y);
  const Value rest = b.unary(UnaryKind::Log1p, b.unary(UnaryKind::Exp, b.sub(b.min(x, y), larger)));
  return b.select(b.equal(larger, b.scalar_like(x, -INFINITY)), larger, b.add(larger, rest));
}

/// No single shift keeps the exponentials of every prefix in range, so this combines spans of
/// doubling length instead of taking a running sum.
Value cumulative_log_sum_exp(Builder& b, const SourceNode& node) {
  const int axis =
      normalize_axis(b.require_integer(node.input(1), "the axis"), node.input(0).rank());
  const Dim extent = node.input(0).dim(axis);
  const bool reverse = node.flag("reverse", false);
  const auto shifted = [&](Value x, const Dim& distance) {
    const std::vector<Dim> none(x.rank());
    std::vector<Dim> amounts = none;
    amounts[axis] = distance;
    const Value padded =
        b.pad(x, reverse ? none : amounts, reverse ? amounts : none, b.scalar_like(x, -INFINITY));
    return b.slice_axis(padded, axis, reverse ? distance : 0, extent);
  };
  return widened(b, node.input(0), [&](Value x) {
    x = node.flag("exclusive", false) ? shifted(x, 1) : x;
    const int64_t longest =
        std::min<int64_t>(extent.bounds().upper, std::numeric_limits<int32_t>::max());
    for (int64_t span = 1; span < longest; span *= 2) {
      x = log_add_exp(b, x, shifted(x, min(span, extent)));
    }
    return x;
  });
}

Dim k_of(Builder& b, const SourceNode& node, int input) {
  return node.input_count() > input ? b.to_dim(node.input(input), {.lower = 0}) : node.integer("k");
}

Values top_k(Builder& b, const SourceNode& node) {
  const Values top = b.top_k(node.input(0), k_of(b, node, 1));
  return {top[0], b.cast(top[1], node.dtype("index_type", DType::Int32))};
}

Value nth_element(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const Dim n = b.to_dim(node.input(1), {.lower = 0});
  const Dim position = node.flag("reverse", false) ? n : x.dim(-1) - 1 - n;
  return b.squeeze(b.top_k(x, 1, position)[0], {-1});
}

/// False for a target that is out of range, and for a row that is not finite throughout.
Value in_top_k(Builder& b, const SourceNode& node) {
  const Value scores = node.input(0);
  const Value targets =
      b.require_shape(b.cast(node.input(1), DType::Int64), {scores.dim(0)}, "the targets");
  const Value safe = b.max(b.min(targets, b.from_dim(scores.dim(1) - 1, DType::Int64)), 0);
  const Value better = b.less(b.gather(scores, b.expand_dims(safe, 1), 1, 1), scores);
  const Value place = b.reduce(Combiner::Sum, b.cast(better, DType::Int64), {1}, false);
  const Value finite = b.less(b.unary(UnaryKind::Abs, scores), b.scalar_like(scores, INFINITY));
  const Value valid =
      b.logical_and(b.equal(safe, targets), b.reduce(Combiner::Min, finite, {1}, false));
  return b.logical_and(valid, b.less(place, b.from_dim(k_of(b, node, 2), DType::Int64)));
}

}  // namespace

OpRows reduction_ops() {
  return {
      {"All", reduce<Combiner::Min>},
      {"Any", reduce<Combiner::Max>},
      {"ArgMax", arg_reduce<Combiner::Max>},
      {"ArgMin", arg_reduce<Combiner::Min>},
      {"Cumprod", cumulative_product},
      {"Cumsum", cumulative_sum},
      {"CumulativeLogsumexp", cumulative_log_sum_exp},
      {"EuclideanNorm", euclidean_norm},
      {"InTopK", in_top_k},
      {"InTopKV2", in_top_k},
      {"L2Loss", l2_loss},
      {"Max", reduce<Combiner::Max>},
      {"Mean", reduce_linear<Combiner::Mean>},
      {"Min", reduce<Combiner::Min>},
      {"NthElement", nth_element},
      {"Prod", reduce_product},
      {"Sum", reduce_linear<Combiner::Sum>},
      {"TopK", top_k, "values indices"},
      {"TopKV2", top_k, "values indices"},
  };
}

}  // namespace kiln::tf

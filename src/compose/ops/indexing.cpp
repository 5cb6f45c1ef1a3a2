#include "compose/ops/indexing.h"

#include <algorithm>
#include <bit>

#include "compose/ops/complex.h"
#include "compose/ops/slicing.h"

namespace kiln {
namespace {

constexpr DType kIndex = DType::Int64;

/// The number of steps from `start` to `limit`. Integers give a formula, so that an extent that is
/// passed as the limit stays recognisable.
Dim range_length(Builder& b, Value start, Value limit, Value delta) {
  if (is_integer(start.dtype()) && delta.constant() != nullptr) {
    const int64_t step = delta.constant()->integer_at(0);
    if (step == 0) {
      fail("the step of a range is zero");
    }
    const Dim direction = step > 0 ? 1 : -1;
    const Dim distance = (b.to_dim(limit) - b.to_dim(start)) * direction;
    b.require_at_most(0, distance, "zero and the distance that a range covers");
    return ceil_div(max(distance, 0), direction * step);
  }
  const DType real = start.dtype() == DType::Float32 ? DType::Float32 : DType::Float64;
  const Value steps = b.div(b.sub(b.cast(limit, real), b.cast(start, real)), b.cast(delta, real));
  const Value most = b.scalar(real, std::numeric_limits<int32_t>::max());
  b.assert_all(b.logical_and(b.less_equal(b.scalar(real, 0), steps), b.less(steps, most)),
               "the step of a range is zero, too small, or leads away from its limit");
  if (is_integer(start.dtype())) {
    const Value back = b.sub(b.cast(start, kIndex), b.cast(limit, kIndex));
    const Value steps_back = b.binary(BinaryKind::FloorDiv, back, b.cast(delta, kIndex));
    return b.to_dim(b.unary(UnaryKind::Neg, steps_back), {.lower = 0});
  }
  return b.to_dim(b.cast(b.unary(UnaryKind::Ceil, steps), kIndex), {.lower = 0});
}

/// For each slice of a tensor, the position of the first one that equals it.
Value first_equal_slices(Builder& b, Value x) {
  const Value rows = b.reshape(x, {x.dim(0), product(std::span(x.shape()).subspan(1))});
  const Value equal = b.reduce(Combiner::Min, b.equal(b.expand_dims(rows, 1), rows), {2}, false);
  const Value positions = b.iota(kIndex, x.dim(0));
  const Value candidates = b.select(equal, positions, b.expand_dims(positions, 1));
  return b.reduce(Combiner::Min, candidates, {1}, false);
}

}  // namespace

Value first_equal(Builder& b, Value vector) {
  return vector.dtype() == DType::String
             ? b.call({Routine::FirstEqual, {}, {{DType::Int32, vector.shape()}}}, {vector})[0]
             : b.append(op::FirstEqual{}, {vector})[0];
}

Value zero_of(Builder& b, Value like) {
  const auto& quantization = like.type().quantization;
  if (!quantization || quantization->zero_points.empty()) {
    return b.scalar_like(like, 0);
  }
  return b.with_quantization(b.integer(like.dtype(), quantization->zero_points[0]),
                             quantization->per_axis() ? nullptr : quantization);
}

Value choose(Builder& b, Value condition, Value if_true, Value if_false) {
  if (is_complex(if_true) && is_complex(if_false)) {
    const Value bits =
        b.select(condition, b.bitcast(if_true, DType::Int64), b.bitcast(if_false, DType::Int64));
    return b.bitcast(bits, DType::Complex64);
  }
  return b.with_quantization(b.select(condition, if_true, if_false), if_true.type().quantization);
}

void assert_not_negative(Builder& b, Value x, std::string message) {
  b.assert_all(b.less_equal(b.scalar_like(x, 0), x), std::move(message));
}

Value predecessors(Builder& b, Value vector) {
  return b.gather(vector, b.max(b.sub(b.iota(kIndex, vector.dim(0)), 1), 0));
}

Value iota_column(Builder& b, DType dtype, const Dim& extent, int trailing) {
  Shape shape(trailing + 1, 1);
  shape[0] = extent;
  return b.reshape(b.iota(dtype, extent), shape);
}

Value range(Builder& b, Value start, Value limit, Value delta) {
  start = b.reshape(start, {});
  limit = b.reshape(limit, {});
  delta = b.reshape(delta, {});
  const Value steps = b.iota(start.dtype(), range_length(b, start, limit, delta));
  return b.add(b.mul(steps, delta), start);
}

Value one_hot(Builder& b, Value indices, const Dim& depth, Value on, Value off, int64_t axis) {
  const int position = normalize_axis(axis, indices.rank() + 1);
  const DType index = indices.dtype() == DType::Int64 ? DType::Int64 : DType::Int32;
  b.require_at_most(0, depth, "zero and the depth");
  const Value hit = b.equal(b.expand_dims(b.cast(indices, index), position),
                            iota_column(b, index, depth, indices.rank() - position));
  return choose(b, hit, b.reshape(on, {}), b.reshape(off, {}));
}

Value sparse_to_dense(Builder& b, Value indices, const Shape& shape, Value values, Value fill) {
  if (indices.rank() > 2) {
    fail("sparse indices must have rank 2 at most, not the shape {}",
         shape_string(indices.shape()));
  }
  const Dim count = indices.rank() == 0 ? 1 : indices.dim(0);
  indices = b.reshape(indices, {count, static_cast<int64_t>(shape.size())});
  const Value base = b.broadcast(b.reshape(fill, {}), shape);
  const Value dense = b.scatter_nd(Combiner::Replace, base, indices, b.broadcast(values, {count}));
  return b.with_quantization(dense, values.type().quantization);
}

Value coordinates_of_nonzero(Builder& b, Value x) {
  return unravel(b, b.non_zero(b.cast(x, DType::Bool)), x.shape());
}

Value unravel(Builder& b, Value positions, const Shape& shape) {
  const Value column = b.expand_dims(positions, -1);
  if (shape.size() == 1) {
    return column;
  }
  // An empty shape has no positions, but must not divide by zero either.
  std::vector<Dim> extents;
  std::vector<Dim> strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    extents.push_back(max(shape[axis], 1));
    strides.push_back(max(product(std::span(shape).subspan(axis + 1)), 1));
  }
  return b.binary(BinaryKind::Rem, b.div(column, b.from_dims(strides, positions.dtype())),
                  b.from_dims(extents, positions.dtype()));
}

Values unique(Builder& b, Value x, DType index_type) {
  const Value keys = b.cast(x, x.dtype() == DType::Bool ? DType::UInt8 : x.dtype());
  const Value first = x.rank() == 1 ? first_equal(b, keys) : first_equal_slices(b, keys);
  const Value is_first = b.equal(first, b.iota(first.dtype(), x.dim(0)));
  const Value firsts_before = b.scan(Combiner::Sum, b.cast(is_first, index_type), 0, true);
  return {b.gather(x, b.non_zero(is_first)), b.gather(firsts_before, first)};
}

Value search_sorted(Builder& b, Value sorted, Value values, bool after_equals) {
  if (sorted.rank() != 2 || values.rank() != 2) {
    fail("expected two matrices, not the shapes {} and {}", shape_string(sorted.shape()),
         shape_string(values.shape()));
  }
  values = b.require_shape(values, {sorted.dim(0), values.dim(1)}, "the values to search for");
  const Value length = b.from_dim(sorted.dim(1), kIndex);
  // The spare element in front numbers the others from 1, and gives an empty row one to read.
  const Value padded = b.pad(sorted, {0, 1}, {0, 0});
  const auto longest = static_cast<uint64_t>(
      std::clamp<int64_t>(sorted.dim(1).bounds().upper, 0, std::numeric_limits<int32_t>::max()));
  Value count = b.full(kIndex, values.shape(), 0);
  for (uint64_t step = std::bit_floor(longest); step > 0; step /= 2) {
    const Value candidate = b.min(b.add(count, static_cast<double>(step)), length);
    const Value element = b.gather(padded, candidate, 1, 1);
    count = after_equals ? b.select(b.less(values, element), count, candidate)
                         : b.select(b.less(element, values), candidate, count);
  }
  return count;
}

Value bucketize(Builder& b, Value x, const std::vector<float>& boundaries) {
  if (!std::ranges::is_sorted(boundaries)) {
    fail("the boundaries must ascend");
  }
  const DType real = x.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const std::vector<double> edges(boundaries.begin(), boundaries.end());
  const Value sorted =
      b.constant(Array::from_doubles(real, {1, static_cast<int64_t>(edges.size())}, edges));
  const Value row = b.expand_dims(flatten(b, b.cast(x, real)), 0);
  return b.reshape(b.cast(search_sorted(b, sorted, row, true), DType::Int32), x.shape());
}

Value broadcast_args(Builder& b, Value first, Value second) {
  Shape longer = b.to_dims(first, {.lower = 0});
  Shape shorter = b.to_dims(second, {.lower = 0});
  if (longer.size() < shorter.size()) {
    std::swap(longer, shorter);
  }
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& extent = longer[longer.size() - shorter.size() + i];
    const Dim common = broadcast_dim(extent, shorter[i]);
    for (const Dim& given : {extent, shorter[i]}) {
      b.require_equal(is_less(1, max(given, 2 - given)) * (given - common), 0,
                      "the gap between extents to broadcast");
    }
    extent = common;
  }
  return b.from_dims(longer, first.dtype());
}

}  // namespace kiln

#include "compose/ops/segments.h"

#include <cfloat>

#include "compose/ops/indexing.h"

namespace kiln {
namespace {

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::Float16:
      return 0x1.ffcp15;
    case DType::BFloat16:
      return 0x1.fep127;
    case DType::Float32:
      return FLT_MAX;
    default:
      return DBL_MAX;
  }
}

/// Combines the slices of `data` into `count` segments, which all start from the scalar `initial`.
Value combine_segments(Builder& b, Combiner combiner, Value initial, Value data, Value ids,
                       const Dim& count) {
  if (ids.rank() > data.rank()) {
    fail("segment ids of shape {} do not suit data of shape {}", shape_string(ids.shape()),
         shape_string(data.shape()));
  }
  const auto rest = data.shape().begin() + ids.rank();
  ids = b.require_shape(ids, Shape(data.shape().begin(), rest), "the segment ids");
  Shape shape{count};
  shape.insert(shape.end(), rest, data.shape().end());
  return b.scatter_nd(combiner, b.broadcast(initial, shape), b.expand_dims(ids, -1), data);
}

}  // namespace

Value unsorted_segment_reduce(Builder& b, Combiner combiner, Value data, Value ids,
                              const Dim& count) {
  b.require_at_most(0, count, "zero and the number of segments");
  Value initial = b.constant(identity_of(combiner, data.dtype()));
  if (is_float(data.dtype())) {
    initial = b.clamp(initial, -largest_finite(data.dtype()), largest_finite(data.dtype()));
  }
  // Negative ids go to a spare segment in front.
  const Value shifted = b.add(b.max(b.cast(ids, DType::Int64), -1), 1);
  return b.slice_axis(combine_segments(b, combiner, initial, data, shifted, count + 1), 0, 1,
                      count);
}

Dim sorted_segment_count(Builder& b, Value ids) {
  if (ids.rank() != 1) {
    fail("segment ids must be a vector, not of shape {}", shape_string(ids.shape()));
  }
  ids = b.cast(ids, DType::Int64);
  b.assert_all(b.less_equal(b.max(predecessors(b, ids), 0), ids),
               "segment ids must ascend and must not be negative");
  return b.to_dim(b.add(b.max(b.reduce_all(Combiner::Max, ids), -1), 1), {.lower = 0});
}

Value segment_sizes(Builder& b, Value ids, const Dim& count, DType dtype) {
  const Value ones = b.full(DType::Int64, ids.shape(), 1);
  return b.cast(unsorted_segment_reduce(b, Combiner::Sum, ones, ids, count), dtype);
}

Value sorted_segment_reduce(Builder& b, Combiner combiner, Value data, Value ids) {
  const Dim count = sorted_segment_count(b, ids);
  const Combiner step = combiner == Combiner::Mean ? Combiner::Sum : combiner;
  const Value initial = b.constant(identity_of(step, data.dtype()));
  const Value combined = combine_segments(b, step, initial, data, ids, count);
  if (combiner == Combiner::Sum || combiner == Combiner::Product) {
    return combined;
  }
  Shape column(data.rank(), 1);
  column[0] = count;
  const Value sizes = b.reshape(segment_sizes(b, ids, count, DType::Int64), column);
  if (combiner == Combiner::Mean) {
    return b.div(combined, b.cast(b.max(sizes, 1), data.dtype()));
  }
  return b.select(b.cast(sizes, DType::Bool), combined, b.scalar_like(data, 0));
}

}  // namespace kiln

#pragma once

// Making indices, and finding them from values.

#include "graph/builder.h"

namespace kiln {

/// The scalar that stands for zero in `like`: its zero point if it is quantised.
Value zero_of(Builder& b, Value like);

/// Builder::select for operands of any type. The result has the quantisation of `if_true`.
Value choose(Builder& b, Value condition, Value if_true, Value if_false);

/// Fails the run with `message` if any element is negative.
void assert_not_negative(Builder& b, Value x, std::string message);

/// The element before each one of a vector. The first stands for its own.
Value predecessors(Builder& b, Value vector);

/// For each element of a vector, the Int32 position of the first that equals it.
Value first_equal(Builder& b, Value vector);

/// 0, 1, ..., extent - 1 along the first axis of a tensor with `trailing` more axes of extent 1.
Value iota_column(Builder& b, DType dtype, const Dim& extent, int trailing);

/// start, start + delta, ... up to but without `limit`, for scalars of one integer or float type.
Value range(Builder& b, Value start, Value limit, Value delta);

/// `on` where the position along the new `axis` equals the index, else `off`.
Value one_hot(Builder& b, Value indices, const Dim& depth, Value on, Value off, int64_t axis);

/// A tensor of `fill` with `values` (a scalar or a vector) at `indices` ([], [n] or [n, rank]).
Value sparse_to_dense(Builder& b, Value indices, const Shape& shape, Value values, Value fill);

/// The Int64 coordinates [count, rank] of the elements that are not zero, in row-major order.
Value coordinates_of_nonzero(Builder& b, Value x);

/// The coordinates [..., rank] of flat `positions` within `shape`, in the type of the positions.
Value unravel(Builder& b, Value positions, const Shape& shape);

/// The distinct slices along the first axis in order of first appearance, and for each slice the
/// position of its value among them, as `index_type`.
Values unique(Builder& b, Value x, DType index_type);

/// For ascending rows sorted[batch, m] and values[batch, n]: the Int64 count of the row's elements
/// that are below each value, or that are not above it if `after_equals`.
Value search_sorted(Builder& b, Value sorted, Value values, bool after_equals);

/// The Int32 count of the ascending `boundaries` that each element is not below.
Value bucketize(Builder& b, Value x, const std::vector<float>& boundaries);

/// The shape that two shapes broadcast to, all as integer vectors.
Value broadcast_args(Builder& b, Value first, Value second);

}  // namespace kiln

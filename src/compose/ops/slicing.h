#pragma once

// Cutting tensors apart and repeating them. All of these keep the operand's quantisation.

#include "graph/builder.h"

namespace kiln {

/// Bit i of each mask speaks of entry i of a strided slice's operands.
struct SliceMasks {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t ellipsis = 0;
  int64_t new_axis = 0;
  int64_t shrink_axis = 0;
};

/// The elements that a strided slice selects, as a Slice op, and the shape that they then take.
struct SliceRegion {
  std::vector<Dim> starts;
  std::vector<int64_t> strides;
  Shape extents;
  Shape result_shape;
};

/// Resolves NumPy-style indexing of `shape`. `begin`, `end` and `strides` are integer vectors, of
/// which only `strides` must be known now.
SliceRegion resolve_strided_slice(Builder& b, const Shape& shape, Value begin, Value end,
                                  Value strides, const SliceMasks& masks);
Value strided_slice(Builder& b, Value x, Value begin, Value end, Value strides,
                    const SliceMasks& masks);

/// The block at `begin` of extents `size`, where -1 means "to the end".
Value slice_by_size(Builder& b, Value x, Value begin, Value size);

/// `x` with a block replaced by `update`. The block is moved from `begin` as far as it takes to
/// fit.
Value update_nearest_block(Builder& b, Value x, Value update, Value begin);

/// Cuts `axis` into `count` equal parts.
Values split_evenly(Builder& b, Value x, int64_t axis, int64_t count);
/// Cuts `axis` into parts of the extents in the vector `sizes`, one of which may be -1.
Values split(Builder& b, Value x, int64_t axis, Value sizes);
/// The `count` slices along `axis`, without that axis.
Values unstack(Builder& b, Value x, int64_t axis, int64_t count);

/// Drops every axis whose extent is the constant 1. A run in which an open one is 1 fails.
Value squeeze_all(Builder& b, Value x);
Value flatten(Builder& b, Value x);

/// Repeats each axis as often as the vector `multiples` says.
Value tile(Builder& b, Value x, Value multiples);

/// Pads by `paddings`, an integer tensor of shape [rank, 2]. `fill` and `mode` as in Builder::pad.
Value pad_by(Builder& b, Value x, Value paddings, Value fill = {},
             PadMode mode = PadMode::Constant);

/// For each index i along `batch_axis`, reverses the first lengths[i] slices along `sequence_axis`.
Value reverse_sequence(Builder& b, Value x, Value lengths, int64_t sequence_axis,
                       int64_t batch_axis);

}  // namespace kiln

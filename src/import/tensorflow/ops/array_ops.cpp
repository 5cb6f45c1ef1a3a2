// Joining, cutting, padding and rearranging tensors.

#include <algorithm>

#include "compose/ops/complex.h"
#include "compose/ops/shuffles.h"
#include "compose/ops/slicing.h"
#include "import/tensorflow/ops/op_table.h"
#include "import/tensorflow/ops/spatial_layout.h"

namespace kiln::tf {
namespace {

/// TensorFlow lets a scalar stand for a vector of one element here, as its oldest graphs need.
Value concatenate(Builder& b, Values parts, Value axis) {
  for (Value& part : parts) {
    part = part.rank() == 0 ? b.expand_dims(part, 0) : part;
  }
  return b.concat(std::move(parts), b.require_integer(axis, "the axis"));
}

Value concat(Builder& b, const SourceNode& node) {
  return concatenate(b, node.inputs(1, node.input_count() - 1), node.input(0));
}

Value concat_v2(Builder& b, const SourceNode& node) {
  return concatenate(b, node.inputs(0, node.input_count() - 1), node.input(-1));
}

Value pack(Builder& b, const SourceNode& node) {
  return b.stack(node.inputs(), node.integer("axis", 0));
}

Values unpack(Builder& b, const SourceNode& node) {
  return unstack(b, node.input(0), node.integer("axis", 0), node.integer("num"));
}

Values split_equal(Builder& b, const SourceNode& node) {
  return split_evenly(b, node.input(1), b.require_integer(node.input(0), "the axis"),
                      node.integer("num_split"));
}

Values split_v(Builder& b, const SourceNode& node) {
  return split(b, node.input(0), b.require_integer(node.input(2), "the axis"),
               b.reshape(node.input(1), {node.integer("num_split")}));
}

Value slice(Builder& b, const SourceNode& node) {
  return slice_by_size(b, node.input(0), node.input(1), node.input(2));
}

SliceMasks masks_of(const SourceNode& node) {
  return {node.integer("begin_mask", 0), node.integer("end_mask", 0),
          node.integer("ellipsis_mask", 0), node.integer("new_axis_mask", 0),
          node.integer("shrink_axis_mask", 0)};
}

Value strided_slice_op(Builder& b, const SourceNode& node) {
  return strided_slice(b, node.input(0), node.input(1), node.input(2), node.input(3),
                       masks_of(node));
}

/// Writes input 4 over the part of `x` that inputs 1 to 3 select.
Value assign_slice(Builder& b, const SourceNode& node, Value x) {
  const SliceRegion region = resolve_strided_slice(b, x.shape(), node.input(1), node.input(2),
                                                   node.input(3), masks_of(node));
  const Value update = b.reshape(b.broadcast(node.input(4), region.result_shape), region.extents);
  if (std::ranges::count(region.strides, 1) == x.rank()) {
    return b.update_slice(x, update, region.starts);
  }
  const Value positions = b.reshape(b.iota(DType::Int64, x.type().size()), x.shape());
  const Value chosen = b.slice(positions, region.starts, region.strides, region.extents);
  return b.reshape(
      b.scatter_nd(Combiner::Replace, flatten(b, x), b.expand_dims(chosen, -1), update), x.shape());
}

Value strided_slice_update(Builder& b, const SourceNode& node) {
  return assign_slice(b, node, node.input(0));
}

Value strided_slice_gradient(Builder& b, const SourceNode& node) {
  const Shape shape = b.to_dims(node.input(0), {.lower = 0});
  return assign_slice(b, node, b.full(node.input(4).dtype(), shape, 0));
}

Value tile_op(Builder& b, const SourceNode& node) {
  return tile(b, node.input(0), node.input(1));
}

Value pad(Builder& b, const SourceNode& node) {
  return pad_by(b, node.input(0), node.input(1), node.input_count() > 2 ? node.input(2) : Value{});
}

Value mirror_pad(Builder& b, const SourceNode& node) {
  return pad_by(b, node.input(0), node.input(1), {}, mirror_mode(node));
}

Value transpose(Builder& b, const SourceNode& node) {
  std::vector<int> permutation;
  for (const int64_t axis : b.require_integers(node.input(1), "the permutation")) {
    permutation.push_back(normalize_axis(axis, node.input(0).rank()));
  }
  return b.transpose(node.input(0), permutation);
}

Value conjugate_transpose(Builder& b, const SourceNode& node) {
  return conjugate(b, transpose(b, node));
}

Value reverse(Builder& b, const SourceNode& node) {
  const std::vector<int64_t> flags = b.require_integers(node.input(1), "the axes to reverse");
  std::vector<int64_t> axes;
  for (int64_t axis = 0; axis < std::ssize(flags); ++axis) {
    if (flags[axis] != 0) {
      axes.push_back(axis);
    }
  }
  return b.reverse(node.input(0), axes);
}

Value reverse_v2(Builder& b, const SourceNode& node) {
  return b.reverse(node.input(0), b.require_integers(node.input(1), "the axes to reverse"));
}

Value reverse_sequence_op(Builder& b, const SourceNode& node) {
  return reverse_sequence(b, node.input(0), node.input(1), node.integer("seq_dim"),
                          node.integer("batch_dim", 0));
}

Value roll(Builder& b, const SourceNode& node) {
  Value x = node.input(0);
  const std::vector<Dim> shifts = b.to_dims(node.input(1));
  const std::vector<int64_t> axes = b.require_integers(node.input(2), "the axes");
  if (shifts.size() != axes.size()) {
    fail("there are {} shifts for {} axes", shifts.size(), axes.size());
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim extent = x.dim(axes[i]);
    const Dim wrapped = floor_mod(shifts[i], max(extent, 1));
    x = b.concat({b.slice_axis(x, axes[i], extent - wrapped, wrapped),
                  b.slice_axis(x, axes[i], 0, extent - wrapped)},
                 axes[i]);
  }
  return x;
}

using BatchShuffle = Value (*)(Builder&, Value, Value, Value);

template <BatchShuffle Shuffle>
Value shuffle_batch(Builder& b, const SourceNode& node) {
  return Shuffle(b, node.input(0), node.input(1), node.input(2));
}

template <BatchShuffle Shuffle>
Value shuffle_image_batch(Builder& b, const SourceNode& node) {
  const Dim block = node.integer("block_size");
  return Shuffle(b, node.input(0), b.from_dims({block, block}, DType::Int64), node.input(1));
}

template <Value (*Shuffle)(Builder&, Value, int64_t)>
Value shuffle_depth(Builder& b, const SourceNode& node) {
  const SpatialLayout layout(node);
  const Value x = layout.to_channels_last(b, node.input(0));
  return layout.from_channels_last(b, Shuffle(b, x, node.integer("block_size")));
}

Value dynamic_update_slice(Builder& b, const SourceNode& node) {
  return update_nearest_block(b, node.input(0), node.input(1), node.input(2));
}

}  // namespace

OpRows array_ops() {
  return {
      {"BatchToSpace", shuffle_image_batch<batch_to_space>},
      {"BatchToSpaceND", shuffle_batch<batch_to_space>},
      {"Concat", concat},
      {"ConcatV2", concat_v2},
      {"ConjugateTranspose", conjugate_transpose},
      {"DepthToSpace", shuffle_depth<depth_to_space>},
      {"MirrorPad", mirror_pad},
      {"Pack", pack},
      {"Pad", pad},
      {"PadV2", pad},
      {"Reverse", reverse},
      {"ReverseSequence", reverse_sequence_op},
      {"ReverseV2", reverse_v2},
      {"Roll", roll},
      {"Slice", slice},
      {"SpaceToBatch", shuffle_image_batch<space_to_batch>},
      {"SpaceToBatchND", shuffle_batch<space_to_batch>},
      {"SpaceToDepth", shuffle_depth<space_to_depth>},
      {"Split", split_equal, "output*num_split"},
      {"SplitV", split_v, "output*num_split"},
      {"StridedSlice", strided_slice_op},
      {"StridedSliceGrad", strided_slice_gradient},
      {"TensorStridedSliceUpdate", strided_slice_update},
      {"Tile", tile_op},
      {"Transpose", transpose},
      {"Unpack", unpack, "output*num"},
      {"XlaDynamicUpdateSlice", dynamic_update_slice},
  };
}

}  // namespace kiln::tf

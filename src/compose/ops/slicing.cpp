#include "compose/ops/slicing.h"

#include <algorithm>
#include <bit>

#include "compose/ops/indexing.h"

namespace kiln {
namespace {

constexpr int64_t kFarIndex = std::numeric_limits<int32_t>::max();
constexpr int kMaskBits = 63;
/// Each part costs a node.
constexpr int64_t kMostParts = 1 << 20;

bool has_bit(int64_t mask, size_t bit) {
  return ((static_cast<uint64_t>(mask) >> bit) & 1U) != 0;
}

Dim from_end_if_negative(const Dim& index, const Dim& extent) {
  return index + is_less(index, 0) * extent;
}

/// Where a slice starts or stops: within 0 .. extent, or -1 .. extent - 1 if it runs backwards.
Dim clamp_index(const Dim& index, const Dim& extent, bool backwards) {
  Dim lowest = backwards ? -1 : 0;
  Dim highest = extent + lowest;
  // Exporters write the extremes of the index type for "to the end". Seeing that here keeps an
  // open extent recognisable as itself.
  if (index.is_constant() && !extent.is_constant()) {
    if (index.value() >= kFarIndex) {
      return highest;
    }
    if (index.value() <= -kFarIndex) {
      return lowest;
    }
  }
  if (provably_at_most(index, -1)) {
    return max(index + extent, lowest);
  }
  if (provably_at_most(0, index)) {
    return min(index, highest);
  }
  return min(max(from_end_if_negative(index, extent), lowest), highest);
}

void add_axis(SliceRegion& region, const Dim& start, int64_t stride, const Dim& extent) {
  region.starts.push_back(start);
  region.strides.push_back(stride);
  region.extents.push_back(extent);
  region.result_shape.push_back(extent);
}

void add_range(SliceRegion& region, const Dim& extent, const Dim* begin, const Dim* end,
               int64_t stride) {
  const bool backwards = stride < 0;
  const Dim far_side = backwards ? Dim(-1) : extent;
  const Dim near_side = backwards ? extent - 1 : Dim(0);
  const Dim first = begin != nullptr ? clamp_index(*begin, extent, backwards) : near_side;
  const Dim last = end != nullptr ? clamp_index(*end, extent, backwards) : far_side;
  const int64_t step = std::clamp(stride, -kFarIndex, kFarIndex);
  Dim length = backwards ? first - last : last - first;
  if (begin != nullptr && end != nullptr) {
    length = max(length, 0);
  }
  add_axis(region, first, step, ceil_div(length, std::abs(step)));
}

/// The elements of a vector that has one for each axis of `x`.
std::vector<Dim> per_axis(Builder& b, Value x, Value vector, std::string_view what, Bounds bounds) {
  std::vector<Dim> dims = b.to_dims(vector, bounds);
  if (dims.size() != x.rank()) {
    fail("{} has {} entries, but the tensor has rank {}", what, dims.size(), x.rank());
  }
  return dims;
}

}  // namespace

SliceRegion resolve_strided_slice(Builder& b, const Shape& shape, Value begin, Value end,
                                  Value strides, const SliceMasks& masks) {
  const std::vector<Dim> begins = b.to_dims(begin);
  const std::vector<Dim> ends = b.to_dims(end);
  const std::vector<int64_t> steps = b.require_integers(strides, "the strides");
  const size_t count = steps.size();
  if (begins.size() != count || ends.size() != count || count > kMaskBits) {
    fail("begin, end and strides must be short vectors of one length, not of {}, {} and {}",
         begins.size(), ends.size(), count);
  }
  const uint64_t used = (uint64_t{1} << count) - 1;
  if (std::popcount(used & masks.ellipsis) > 1) {
    fail("a slice may have only one ellipsis");
  }
  const size_t indexed = count - std::popcount(used & (masks.ellipsis | masks.new_axis));
  if (indexed > shape.size()) {
    fail("{} indices are too many for the shape {}", indexed, shape_string(shape));
  }

  SliceRegion region;
  const auto keep_axes = [&](size_t axes) {
    for (size_t i = 0; i < axes; ++i) {
      add_axis(region, 0, 1, shape[region.starts.size()]);
    }
  };
  for (size_t i = 0; i < count; ++i) {
    if (has_bit(masks.ellipsis, i)) {
      keep_axes(shape.size() - indexed);
    } else if (has_bit(masks.new_axis, i)) {
      region.result_shape.emplace_back(1);
    } else if (steps[i] == 0) {
      fail("stride {} is zero", i);
    } else if (has_bit(masks.shrink_axis, i)) {
      add_axis(region, from_end_if_negative(begins[i], shape[region.starts.size()]), 1, 1);
      region.result_shape.pop_back();
    } else {
      add_range(region, shape[region.starts.size()], has_bit(masks.begin, i) ? nullptr : &begins[i],
                has_bit(masks.end, i) ? nullptr : &ends[i], steps[i]);
    }
  }
  keep_axes(shape.size() - region.starts.size());
  return region;
}

Value strided_slice(Builder& b, Value x, Value begin, Value end, Value strides,
                    const SliceMasks& masks) {
  const SliceRegion region = resolve_strided_slice(b, x.shape(), begin, end, strides, masks);
  return b.reshape(b.slice(x, region.starts, region.strides, region.extents), region.result_shape);
}

Value slice_by_size(Builder& b, Value x, Value begin, Value size) {
  const std::vector<Dim> starts = per_axis(b, x, begin, "begin", {.lower = 0});
  Shape extents = per_axis(b, x, size, "size", {.lower = -1});
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim rest = x.dim(axis) - starts[axis];
    extents[axis] = extents[axis] + is_less(extents[axis], 0) * (rest + 1);
    b.require_at_most(starts[axis], x.dim(axis), "the start of a slice and the extent");
  }
  return b.slice(x, starts, std::vector<int64_t>(x.rank(), 1), extents);
}

Values split_evenly(Builder& b, Value x, int64_t axis, int64_t count) {
  if (count < 1 || count > kMostParts) {
    fail("cannot split into {} parts", count);
  }
  const Dim extent = floor_div(x.dim(axis), count);
  b.require_equal(extent * count, x.dim(axis), "the sum of equal parts and the extent to split");
  Values parts;
  for (int64_t i = 0; i < count; ++i) {
    parts.push_back(b.slice_axis(x, axis, extent * i, extent));
  }
  return parts;
}

Values split(Builder& b, Value x, int64_t axis, Value sizes) {
  std::vector<Dim> extents = b.to_dims(sizes, {.lower = -1});
  const auto may_be_rest = [](const Dim& extent) { return extent.bounds().lower < 0; };
  if (std::ranges::count_if(extents, may_be_rest) > 2) {
    // As formulas, each of these would mention all the others.
    const Value given = b.cast(sizes, DType::Int64);
    const Value left =
        b.sub(b.from_dim(x.dim(axis), DType::Int64), b.reduce_all(Combiner::Sum, b.max(given, 0)));
    const Value is_rest = b.less(given, b.integer(DType::Int64, 0));
    const std::vector<Dim> filled = b.to_dims(b.select(is_rest, left, given), {.lower = 0});
    for (size_t i = 0; i < extents.size(); ++i) {
      extents[i] = may_be_rest(extents[i]) ? filled[i] : extents[i];
    }
  }
  Dim rest = x.dim(axis);
  for (const Dim& extent : extents) {
    rest = rest - max(extent, 0);
  }
  Values parts;
  Dim start = 0;
  for (const Dim& given : extents) {
    const Dim extent = max(given, 0) + is_less(given, 0) * rest;
    parts.push_back(b.slice_axis(x, axis, start, extent));
    start = start + extent;
  }
  b.require_equal(start, x.dim(axis), "the sum of the parts and the extent to split");
  return parts;
}

Values unstack(Builder& b, Value x, int64_t axis, int64_t count) {
  if (count > kMostParts) {
    fail("cannot unstack into {} parts", count);
  }
  b.require_equal(x.dim(axis), count, "the extent to unstack and the number of results");
  Values parts;
  for (int64_t i = 0; i < count; ++i) {
    parts.push_back(b.squeeze(b.slice_axis(x, axis, i, 1), {axis}));
  }
  return parts;
}

Value squeeze_all(Builder& b, Value x) {
  Shape shape = x.shape();
  std::erase(shape, Dim(1));
  for (const Dim& extent : shape) {
    if (!extent.is_constant()) {
      b.assume_all(b.not_equal(b.from_dim(extent, DType::Int64), b.integer(DType::Int64, 1)),
                   fmt::format("a squeeze without axes meets an open extent of 1 in {}, which "
                               "would change the result's rank; fix the shapes of the inputs with "
                               "--shape, or give the squeeze its axes",
                               shape_string(x.shape())));
    }
  }
  return b.reshape(x, shape);
}

Value flatten(Builder& b, Value x) {
  return b.reshape(x, {x.type().size()});
}

Value tile(Builder& b, Value x, Value multiples) {
  const std::vector<Dim> counts = per_axis(b, x, multiples, "multiples", {.lower = 0});
  // Each repeated axis gains an outer one of extent 1, along which it is broadcast.
  Shape spread;
  Shape repeated;
  Shape result;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (counts[axis] != 1) {
      spread.emplace_back(1);
      repeated.push_back(counts[axis]);
    }
    if (counts[axis] == 1 || x.dim(axis) != 1) {
      spread.push_back(x.dim(axis));
      repeated.push_back(x.dim(axis));
    }
    result.push_back(counts[axis] * x.dim(axis));
  }
  return b.reshape(b.broadcast(b.reshape(x, spread), repeated), result);
}

Value pad_by(Builder& b, Value x, Value paddings, Value fill, PadMode mode) {
  const std::vector<Dim> amounts = b.to_dims(paddings, {.lower = 0});
  if (amounts.size() != 2 * x.shape().size()) {
    fail("the paddings must have the shape [{},2], not {}", x.rank(),
         shape_string(paddings.shape()));
  }
  std::vector<Dim> before;
  std::vector<Dim> after;
  for (size_t i = 0; i < amounts.size(); i += 2) {
    before.push_back(amounts[i]);
    after.push_back(amounts[i + 1]);
  }
  return b.pad(x, before, after, fill ? b.reshape(fill, {}) : fill, mode);
}

Value update_nearest_block(Builder& b, Value x, Value update, Value begin) {
  std::vector<Dim> starts = b.to_dims(begin);
  if (std::ssize(starts) != x.rank() || update.rank() != x.rank()) {
    fail("cannot put {} into {} at {} start indices", update.type().to_string(),
         x.type().to_string(), starts.size());
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    starts[axis] = min(max(starts[axis], 0), x.dim(axis) - update.dim(axis));
  }
  return b.update_slice(x, update, starts);
}

Value reverse_sequence(Builder& b, Value x, Value lengths, int64_t sequence_axis,
                       int64_t batch_axis) {
  const int batch = normalize_axis(batch_axis, x.rank());
  const int sequence = normalize_axis(sequence_axis, x.rank());
  if (batch == sequence) {
    fail("the batch axis and the sequence axis must differ");
  }
  lengths = b.require_shape(b.cast(lengths, DType::Int64), {x.dim(batch)}, "the sequence lengths");
  assert_not_negative(b, lengths, "a sequence length is negative");
  const Value length = b.expand_dims(lengths, 1);
  const Value step = b.iota(DType::Int64, x.dim(sequence));
  const Value source = b.select(b.less(step, length), b.sub(b.sub(length, 1), step), step);
  const int axis = sequence < batch ? sequence + 1 : sequence;
  return b.move_axis(b.gather(b.move_axis(x, batch, 0), source, axis, 1), 0, batch);
}

}  // namespace kiln

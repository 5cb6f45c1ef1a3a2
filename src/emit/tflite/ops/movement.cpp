#include "emit/tflite/ops/movement.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "emit/tflite/ops/arithmetic.h"
#include "emit/tflite/ops/indexing.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

/// The highest rank that the kernels for transposing, slicing and padding take.
constexpr int kMostAxes = 5;
constexpr int kMostBroadcastAxes = 8;
constexpr int kMostElementwiseAxes = 4;

Tensor write_reshape(const Tensor& x, const Shape& shape) {
  if (shape.empty()) {
    return x.writer->write(Builtin::SQUEEZE, {x}, {x.dtype});
  }
  // A constant shape lets the interpreter plan its memory, and delegate the op.
  Shape asked = shape;
  const auto is_open = [](const Dim& dim) { return !dim.is_constant(); };
  if (std::ranges::count_if(shape, is_open) == 1 && product(shape) != 0) {
    *std::ranges::find_if(asked, is_open) = -1;
  }
  return x.writer->write(Builtin::RESHAPE, {x, x.writer->sizes(asked)}, {x.dtype, shape});
}

Shape permuted(const Shape& shape, const std::vector<int>& permutation) {
  Shape result;
  for (const int axis : permutation) {
    result.push_back(shape[axis]);
  }
  return result;
}

Array transposed(const Array& array, const std::vector<int>& permutation) {
  std::vector<int64_t> strides(array.rank(), size_of(array.dtype()));
  for (int axis = array.rank() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * array.shape()[axis];
  }
  Array result(array.dtype(), static_extents(permuted(to_shape(array.shape()), permutation)));
  const size_t width = size_of(array.dtype());
  std::vector<int64_t> position(array.rank());
  int64_t offset = 0;
  for (int64_t i = 0; i < result.size(); ++i) {
    std::memcpy(result.data() + (i * width), array.data() + offset, width);
    for (int axis = array.rank() - 1; axis >= 0; --axis) {
      offset += strides[permutation[axis]];
      if (++position[axis] < result.shape()[axis]) {
        break;
      }
      offset -= position[axis] * strides[permutation[axis]];
      position[axis] = 0;
    }
  }
  return result;
}

/// Transposes in fewer axes: those of extent 1 are dropped, and those that stay together merged.
Tensor transpose_merged(const Tensor& x, std::vector<int> permutation) {
  Shape shape = x.shape;
  const auto remove = [&](size_t place) {
    const int axis = permutation[place];
    shape.erase(shape.begin() + axis);
    std::erase(permutation, axis);
    for (int& other : permutation) {
      other -= other > axis ? 1 : 0;
    }
  };
  for (size_t place = permutation.size(); place-- > 0;) {
    if (shape[permutation[place]] == 1) {
      remove(place);
    }
  }
  for (size_t place = permutation.size(); place-- > 1;) {
    if (const int axis = permutation[place]; permutation[place - 1] == axis - 1) {
      shape[axis - 1] = shape[axis - 1] * shape[axis];
      remove(place);
    }
  }
  Tensor result = reshape(x, shape);
  if (result.rank() <= kMostAxes) {
    return transpose(result, permutation);
  }
  // Moving one axis is a transpose of four merged ones.
  for (const int axis : permutation) {
    const auto moved = std::ranges::count_if(
        permutation.begin(), std::ranges::find(permutation, axis), [&](int a) { return a < axis; });
    std::vector<int> step(permutation.size());
    std::iota(step.begin(), step.end(), 0);
    std::rotate(step.begin() + axis - moved, step.begin() + axis - moved + 1, step.end());
    result = transpose(result, step);
  }
  return result;
}

/// Applies an op to one axis of a tensor that has too many for its kernel.
Tensor along_axis(const Tensor& x, int axis, FunctionRef<Tensor(const Tensor&)> apply_to_middle) {
  const Tensor result = apply_to_middle(reshape(x, around_axis(x.shape, axis)));
  Shape shape = x.shape;
  shape[axis] = result.shape[1];
  return reshape(result, shape);
}

bool is_whole(const Tensor& x, const op::Slice& slice, int axis) {
  return slice.starts[axis] == 0 && slice.shape[axis] == x.shape[axis] &&
         (slice.strides[axis] == 1 || x.shape[axis] == 1);
}

/// A slice with positive strides, of at most kMostAxes.
Tensor slice_forward(const Tensor& x, const op::Slice& slice) {
  Writer& writer = *x.writer;
  if (slice.shape == x.shape) {
    return x;
  }
  const auto is_one = [](int64_t stride) { return stride == 1; };
  if (is_static(slice.starts) && is_static(x.shape) && is_static(slice.shape) &&
      std::ranges::all_of(slice.strides, is_one)) {
    return writer.write(Builtin::SLICE, {x, writer.sizes(slice.starts), writer.sizes(slice.shape)},
                        {x.dtype, slice.shape});
  }
  // An end is a constant more often if it may count back from the last element.
  OperatorOptions options;
  Shape ends;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim end = slice.starts[axis] + slice.shape[axis] * slice.strides[axis];
    const Dim beyond = end - x.shape[axis];
    if (!end.is_constant() && beyond.is_constant()) {
      options.end_mask |= beyond.value() >= 0 ? 1 << axis : 0;
      ends.push_back(min(beyond, 0));
    } else {
      ends.push_back(end);
    }
  }
  return writer.write(
      Builtin::STRIDED_SLICE,
      {x, writer.sizes(slice.starts), writer.sizes(ends), writer.sizes(to_shape(slice.strides))},
      {x.dtype, slice.shape}, options);
}

}  // namespace

bool may_be_empty(const Shape& shape) {
  return std::ranges::any_of(shape, [](const Dim& dim) { return dim.bounds().lower <= 0; });
}

Tensor measure(const Tensor& x, int axis) {
  return slice_axis(x.writer->write(Builtin::SHAPE, {x}, {DType::Int32, {x.rank()}}), 0, axis, 1);
}

Tensor copy(const Tensor& x) {
  return write_reshape(x, x.shape);
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  if (x.shape == shape) {
    return x;
  }
  if (x.unreshaped) {
    return reshape(*x.unreshaped, shape);
  }
  if (x.constant && is_static(shape) && product(shape) == x.constant->size()) {
    return x.writer->constant(x.constant->reshaped(static_extents(shape)));
  }
  Tensor result = write_reshape(x, shape);
  result.unreshaped = std::make_shared<const Tensor>(x);
  return result;
}

Shape around_axis(const Shape& shape, int axis) {
  return {product(std::span(shape).first(axis)), shape[axis],
          product(std::span(shape).subspan(axis + 1))};
}

Tensor transpose(const Tensor& x, const std::vector<int>& permutation) {
  if (std::ranges::is_sorted(permutation)) {
    return x;
  }
  if (x.constant) {
    return x.writer->constant(transposed(*x.constant, permutation));
  }
  const Shape shape = permuted(x.shape, permutation);
  if (x.rank() > kMostAxes) {
    return reshape(transpose_merged(x, permutation), shape);
  }
  const Tensor order = x.writer->sizes(Shape(permutation.begin(), permutation.end()));
  return x.writer->write(Builtin::TRANSPOSE, {x, order}, {x.dtype, shape});
}

Tensor broadcast(const Tensor& x, const Shape& shape) {
  if (x.shape == shape) {
    return x;
  }
  if (is_static(shape) && product(shape) == 0) {
    return x.writer->constant(Array(x.dtype, static_extents(shape)));
  }
  if (is_static(shape) && product(shape) == product(x.shape)) {
    return reshape(x, shape);
  }
  if (product(x.shape) == 1) {
    const Tensor sizes = x.writer->sizes(shape);
    return x.writer->write(Builtin::FILL, {sizes, reshape(x, {})}, {x.dtype, shape});
  }
  if (may_be_empty(shape) && shape.size() <= kMostElementwiseAxes) {
    // In TensorFlow 2.19, BROADCAST_TO crashes where its result is empty.
    const Builtin code = x.dtype == DType::Bool ? Builtin::LOGICAL_AND : Builtin::MUL;
    return x.writer->write(code, {x, broadcast(like(x, 1), shape)}, {x.dtype, shape});
  }
  if (shape.size() > kMostBroadcastAxes) {
    fail("TFLite broadcasts at most {} axes, not {}", kMostBroadcastAxes, shape.size());
  }
  return x.writer->write(Builtin::BROADCAST_TO, {x, x.writer->sizes(shape)}, {x.dtype, shape});
}

Tensor concat(const Tensors& parts, int axis) {
  Tensors kept;
  Type type = parts[0].type();
  type.shape[axis] = 0;
  for (const Tensor& part : parts) {
    if (part.shape[axis] != 0) {
      kept.push_back(part);
      type.shape[axis] = type.shape[axis] + part.shape[axis];
    }
  }
  if (kept.size() < 2) {
    return kept.empty() ? parts[0] : kept[0];
  }
  return parts[0].writer->write(Builtin::CONCATENATION, kept, type, {.axis = axis});
}

Tensor slice(const Tensor& x, const op::Slice& slice) {
  Writer& writer = *x.writer;
  Tensor result = x;
  if (x.rank() > kMostAxes) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!is_whole(x, slice, axis)) {
        result = along_axis(result, axis, [&](const Tensor& merged) {
          return slice_axis(merged, 1, slice.starts[axis], slice.shape[axis], slice.strides[axis]);
        });
      }
    }
    return result;
  }

  op::Slice forward = slice;
  std::vector<int> reversed;
  for (int axis = 0; axis < x.rank(); ++axis) {
    Dim& start = forward.starts[axis];
    int64_t& stride = forward.strides[axis];
    const Dim& extent = slice.shape[axis];
    if (extent == 1) {
      stride = 1;
    }
    // The interpreter plans no memory for a slice whose start is computed, as in every step of a
    // recurrent network, and it cuts short one that is out of range. A gather does neither.
    if (extent.is_constant() && extent != 0 &&
        (!start.is_constant() ||
         !provably_at_most(max(start, start + (extent - 1) * stride) + 1, x.shape[axis]))) {
      Tensor indices = writer.sizes({start});
      if (extent != 1) {
        indices = indices + iota(writer, extent) * writer.sizes({stride});
      }
      result = take(result, indices, axis);
      start = 0;
      stride = 1;
    } else if (stride < 0) {
      start = max(start + (extent - 1) * stride, 0);
      stride = -stride;
      reversed.push_back(axis);
    }
  }
  result = slice_forward(result, forward);
  for (const int axis : reversed) {
    result = writer.write(Builtin::REVERSE_V2, {result, writer.sizes({axis})}, result.type());
  }
  return result;
}

Tensor slice_axis(const Tensor& x, int axis, const Dim& start, const Dim& extent, int64_t stride) {
  op::Slice block{Shape(x.rank()), std::vector<int64_t>(x.rank(), 1), x.shape};
  block.starts[axis] = start;
  block.strides[axis] = stride;
  block.shape[axis] = extent;
  return slice(x, block);
}

Tensor update_slice(const Tensor& x, const Tensor& update, const std::vector<Dim>& starts) {
  if (update.shape == x.shape) {
    return update;
  }
  if (product(update.shape) == 0) {
    return x;
  }
  return x.writer->write(Builtin::DYNAMIC_UPDATE_SLICE, {x, update, x.writer->sizes(starts)},
                         x.type());
}

Tensor pad(const Tensor& x, const op::Pad& pad, const Tensor& fill) {
  Writer& writer = *x.writer;
  Type type = x.type();
  Shape amounts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    type.shape[axis] = x.shape[axis] + pad.before[axis] + pad.after[axis];
    amounts.insert(amounts.end(), {pad.before[axis], pad.after[axis]});
  }
  if (type.shape == x.shape) {
    return x;
  }
  if (product(x.shape) == 0) {
    return broadcast(fill, type.shape);
  }
  if (x.dtype == DType::Bool) {
    return cast(emit_tflite::pad(cast(x, DType::Int32), pad, cast(fill, DType::Int32)), x.dtype);
  }
  if (x.rank() > kMostAxes) {
    Tensor result = x;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const op::Pad middle{pad.mode, {0, pad.before[axis], 0}, {0, pad.after[axis], 0}};
      result = along_axis(result, axis, [&](const Tensor& merged) {
        return emit_tflite::pad(merged, middle, fill);
      });
    }
    return result;
  }
  const Tensor table = reshape(writer.sizes(amounts), {x.rank(), 2});
  if (pad.mode != PadMode::Constant) {
    return writer.write(Builtin::MIRROR_PAD, {x, table}, type,
                        {.symmetric = pad.mode == PadMode::Symmetric});
  }
  if (fill.constant == Array(fill.dtype, {})) {
    return writer.write(Builtin::PAD, {x, table}, type);
  }
  return writer.write(Builtin::PADV2, {x, table, fill}, type);
}

Tensor pad_axis(const Tensor& x, int axis, const Dim& before, const Dim& after,
                const Tensor& fill) {
  op::Pad amounts{PadMode::Constant, Shape(x.rank()), Shape(x.rank())};
  amounts.before[axis] = before;
  amounts.after[axis] = after;
  return pad(x, amounts, fill);
}

}  // namespace kiln::emit_tflite

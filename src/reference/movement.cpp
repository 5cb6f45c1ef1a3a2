#include <memory>

#include "reference/evaluate.h"
#include "support/error.h"
#include "support/integers.h"

namespace kiln::reference {
namespace {

/// Visits `starts + index * steps` of an array for each index within `shape`.
Walk walk_block(const Array& array, const Extents& starts, const Extents& steps,
                const Extents& shape) {
  if (element_count(shape) == 0) {
    return {{0}, {1}};
  }
  Extents strides = dense_strides(array.shape());
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t step = shape[axis] > 1 ? steps[axis] : 0;
    const auto in_range = [&](__int128 index) { return index >= 0 && index < array.shape()[axis]; };
    if (!in_range(starts[axis]) ||
        !in_range(starts[axis] + (static_cast<__int128>(shape[axis] - 1) * step))) {
      fail("a block of shape {} at {} does not lie within {}", list_string(shape),
           list_string(starts), array.type_string());
    }
    offset += starts[axis] * strides[axis];
    strides[axis] *= step;
  }
  return {shape, strides, offset};
}

void place(const Array& block, Array& target, const Extents& starts) {
  copy_elements(block, Walk({block.size()}, {1}), target,
                walk_block(target, starts, Extents(starts.size(), 1), block.shape()));
}

/// Fills `count` positions along `axis` from `to` upwards with those from `from` downwards.
void mirror(Array& array, int axis, int64_t from, int64_t to, int64_t count) {
  Extents shape = array.shape();
  shape[axis] = count;
  const auto walk = [&](int64_t start, int64_t step) {
    Extents starts(shape.size(), 0);
    Extents steps(shape.size(), 1);
    starts[axis] = start;
    steps[axis] = step;
    return walk_block(array, starts, steps, shape);
  };
  copy_elements(array, walk(from, -1), array, walk(to, 1));
}

}  // namespace

Array compute(const op::Bitcast& op, const Call& call) {
  const auto input = std::make_shared<const Array>(call.inputs[0]);
  const Extents shape = call.result_shape();
  expect(element_count(shape) * size_of(op.type.dtype) == input->byte_size(),
         "a bitcast keeps the size in bytes");
  return Array::view(op.type.dtype, shape, input->data(), input);
}

Array compute(const op::Reshape& /*op*/, const Call& call) {
  return call.inputs[0].reshaped(call.result_shape());
}

Array compute(const op::Transpose& op, const Call& call) {
  const Array& input = call.inputs[0];
  return collect(input, Walk::transposing(input.shape(), op.permutation), call.result_shape());
}

Array compute(const op::Broadcast& /*op*/, const Call& call) {
  const Array& input = call.inputs[0];
  const Extents shape = call.result_shape();
  const Walk walk = Walk::broadcasting(input.shape(), shape);
  // New axes of extent 1 need no copy of what may be a large table.
  return element_count(shape) == input.size() ? input.reshaped(shape) : collect(input, walk, shape);
}

Array compute(const op::Slice& op, const Call& call) {
  const Array& input = call.inputs[0];
  const Extents shape = call.result_shape();
  return collect(input, walk_block(input, call.symbols.evaluate(op.starts), op.strides, shape),
                 shape);
}

Array compute(const op::UpdateSlice& op, const Call& call) {
  Array result = copy_of(call.inputs[0]);
  place(call.inputs[1], result, call.symbols.evaluate(op.starts));
  return result;
}

Array compute(const op::Pad& op, const Call& call) {
  const Array& input = call.inputs[0];
  const Extents shape = call.result_shape();
  const Extents before = call.symbols.evaluate(op.before);
  Array result = collect(call.inputs[1], Walk::broadcasting({}, shape), shape);
  place(input, result, before);
  if (op.mode == PadMode::Constant) {
    return result;
  }
  // Each axis also mirrors what the earlier ones have added, which fills the corners.
  const int64_t skipped = op.mode == PadMode::Reflect ? 1 : 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t end = before[axis] + input.shape()[axis];
    mirror(result, axis, (2 * before[axis]) - 1 + skipped, 0, before[axis]);
    mirror(result, axis, end - 1 - skipped, end, shape[axis] - end);
  }
  return result;
}

Array compute(const op::Concat& op, const Call& call) {
  Array result = call.new_result();
  Extents starts(result.rank(), 0);
  for (const Array& part : call.inputs) {
    place(part, result, starts);
    starts[op.axis] += part.shape()[op.axis];
  }
  return result;
}

}  // namespace kiln::reference

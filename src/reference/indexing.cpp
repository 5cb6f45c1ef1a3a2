#include <cstring>

#include <map>

#include "reference/evaluate.h"
#include "reference/wide.h"
#include "support/error.h"

namespace kiln::reference {
namespace {

/// For each vector of `indices`, its row-major position among the axes of `shape` from `axis` on.
Extents flat_positions(const Array& indices, const Extents& shape, int axis) {
  const int64_t depth = indices.shape().back();
  const Extents values = load_all<int64_t>(indices);
  Extents positions(count_between(indices.shape(), 0, indices.rank() - 1), 0);
  for (size_t i = 0; i < positions.size(); ++i) {
    for (int64_t level = 0; level < depth; ++level) {
      const int64_t index = values[(i * depth) + level];
      const int64_t extent = shape[axis + level];
      if (index < 0 || index >= extent) {
        fail("index {} is out of range for an axis of extent {}", index, extent);
      }
      positions[i] = (positions[i] * extent) + index;
    }
  }
  return positions;
}

}  // namespace

Array compute(const op::Gather& op, const Call& call) {
  const Array& data = call.inputs[0];
  const Array& indices = call.inputs[1];
  const Extents positions = flat_positions(indices, data.shape(), op.axis);
  Array result = call.new_result();
  if (result.size() == 0) {
    return result;
  }
  const int64_t end_axis = op.axis + indices.shape().back();
  const int64_t outer = count_between(data.shape(), 0, op.axis);
  const int64_t outer_per_batch = count_between(data.shape(), op.batch_axes, op.axis);
  const int64_t choices = count_between(data.shape(), op.axis, end_axis);
  const int64_t picks = count_between(indices.shape(), op.batch_axes, indices.rank() - 1);
  const int64_t bytes = count_between(data.shape(), end_axis, data.rank()) * size_of(data.dtype());
  for (int64_t row = 0; row < outer; ++row) {
    for (int64_t pick = 0; pick < picks; ++pick) {
      const int64_t position = positions[(row / outer_per_batch * picks) + pick];
      std::memcpy(result.data() + (((row * picks) + pick) * bytes),
                  data.data() + (((row * choices) + position) * bytes), bytes);
    }
  }
  return result;
}

Array compute(const op::Scatter& op, const Call& call) {
  const Array& base = call.inputs[0];
  const Array& indices = call.inputs[1];
  const Array& updates = call.inputs[2];
  const Extents positions = flat_positions(indices, base.shape(), 0);
  const int64_t width = count_between(base.shape(), indices.shape().back(), base.rank());
  const auto count = static_cast<int64_t>(positions.size());
  Array result = copy_of(base);
  if (width == 0) {
    return result;
  }
  if (op.combiner == Combiner::Replace) {
    const int64_t bytes = width * size_of(base.dtype());
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(result.data() + (positions[i] * bytes), updates.data() + (i * bytes), bytes);
    }
    return result;
  }
  with_wide_type(base.dtype(), [&]<typename Wide>(Wide) {
    const std::vector<Wide> values = load_all<Wide>(updates);
    std::vector<Wide> row(width);
    for (int64_t i = 0; i < count; ++i) {
      load(result, {positions[i] * width, 1, width}, row.data());
      for (int64_t column = 0; column < width; ++column) {
        row[column] = combine(op.combiner, row[column], values[(i * width) + column]);
      }
      store(result, positions[i] * width, width, row.data());
    }
  });
  return result;
}

Array compute(const op::NonZero& op, const Call& call) {
  const auto flags = call.inputs[0].values<uint8_t>();
  Extents positions;
  for (size_t i = 0; i < flags.size(); ++i) {
    if (flags[i] != 0) {
      positions.push_back(static_cast<int64_t>(i));
    }
  }
  const auto count = static_cast<int64_t>(positions.size());
  if (op.count.as_symbol() != nullptr) {
    call.symbols.bind(op.count, count);
  }
  return Array::copy(DType::Int64, {count}, positions.data());
}

Array compute(const op::FirstEqual& /*op*/, const Call& call) {
  Array firsts = call.new_result();
  with_wide_type(call.inputs[0].dtype(), [&]<typename Wide>(Wide) {
    std::map<Wide, int32_t> seen;
    int32_t position = 0;
    for (const Wide value : load_all<Wide>(call.inputs[0])) {
      firsts.values<int32_t>()[position] =
          is_nan(value) ? position : seen.try_emplace(value, position).first->second;
      ++position;
    }
  });
  return firsts;
}

}  // namespace kiln::reference

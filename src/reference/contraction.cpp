#include <numeric>
#include <utility>

#include "graph/narrow_weights.h"
#include "reference/evaluate.h"
#include "reference/wide.h"
#include "reference/window.h"
#include "support/finite.h"

namespace kiln::reference {
namespace {

/// An operand's values less its zero point, with its last two axes swapped if `transposed`.
template <typename Sum>
std::vector<Sum> load_operand(const Call& call, int index, bool transposed = false) {
  const Array& array = call.inputs[index];
  std::vector<int> order(array.rank());
  std::iota(order.begin(), order.end(), 0);
  if (transposed) {
    std::swap(order[order.size() - 1], order[order.size() - 2]);
  }
  std::vector<Sum> values(array.size());
  Walk walk = Walk::transposing(array.shape(), order);
  load(array, walk, array.size(), values.data());
  if (const auto& quantization = call.node.inputs[index].type().quantization) {
    const auto zero_point = static_cast<Sum>(quantization->zero_points.at(0));
    for (Sum& value : values) {
      value -= zero_point;
    }
  }
  return values;
}

/// Calls `accumulate` with a zeroed sum for each element of the result. Floats sum in double. So do
/// 8-bit products, for which that is exact and faster than 64-bit integers.
template <typename Accumulate>
Array contract(const Call& call, Accumulate accumulate) {
  Array result = call.new_result();
  if (result.size() == 0) {
    return result;
  }
  const auto sum_as = [&]<typename Sum>(Sum) {
    std::vector<Sum> sums(result.size());
    accumulate(sums.data(), result.shape());
    return sums;
  };
  if (is_float(result.dtype())) {
    store_all(result, sum_as(double{}));
  } else if (size_of(call.inputs[0].dtype()) == 1 && size_of(call.inputs[1].dtype()) == 1) {
    const std::vector<double> sums = sum_as(double{});
    store_all(result, std::vector<int64_t>(sums.begin(), sums.end()));
  } else {
    store_all(result, sum_as(uint64_t{}));
  }
  return result;
}

/// sums[columns] += vector[rows] * matrix[rows, columns], whose rows lie `stride` apart.
template <typename Sum>
void add_product(Sum* __restrict sums, const Sum* vector, const Sum* matrix, int64_t rows,
                 int64_t columns, int64_t stride) {
  int64_t row = 0;
  // Four rows at a time halve the memory traffic.
  for (; row + 4 <= rows; row += 4) {
    const Sum* block = matrix + (row * stride);
    for (int64_t i = 0; i < columns; ++i) {
      sums[i] += (vector[row] * block[i]) + (vector[row + 1] * block[stride + i]) +
                 (vector[row + 2] * block[(2 * stride) + i]) +
                 (vector[row + 3] * block[(3 * stride) + i]);
    }
  }
  for (; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i) {
      sums[i] += vector[row] * matrix[(row * stride) + i];
    }
  }
}

Extents leading_axes(const Extents& shape) {
  return {shape.begin(), shape.end() - 2};
}

/// The numbers that one column of a NarrowMatMul's weights stands for.
void read_column(const op::NarrowMatMul& op, const Call& call, int64_t column,
                 std::span<double> weights) {
  const auto place = [&](const Array& panels, int64_t row) {
    return ((((column / kNarrowPanel) * panels.shape()[1]) + row) * kNarrowPanel) +
           (column % kNarrowPanel);
  };
  const auto of_block = [&](size_t input, int64_t block, double otherwise) {
    return input < call.inputs.size()
               ? call.inputs[input].double_at(place(call.inputs[input], block))
               : otherwise;
  };
  const Array& words = call.inputs[1];
  const int64_t blocks = call.inputs.size() > 2 ? call.inputs[2].shape()[1] : 1;
  const int64_t per_block = words.shape()[1] / blocks;
  auto weight = weights.begin();
  for (int64_t block = 0; block < blocks; ++block) {
    const double scale = of_block(2, block, 1);
    const double zero_point = of_block(3, block, 0);
    for (int64_t row = block * per_block; row < (block + 1) * per_block; ++row) {
      const uint32_t word = words.values<uint32_t>()[place(words, row)];
      for (int position = 0; position < 32 / op.bits; ++position) {
        const uint32_t raised = word << (32 - op.bits - narrow_shift(op.bits, position));
        *weight++ = scale * ((static_cast<int32_t>(raised) >> (32 - op.bits)) - zero_point);
      }
    }
  }
}

}  // namespace

Array compute(const op::MatMul& op, const Call& call) {
  return contract(call, [&]<typename Sum>(Sum* sums, const Extents& shape) {
    const Extents& a_shape = call.inputs[0].shape();
    const std::vector<Sum> a = load_operand<Sum>(call, 0, op.transpose_a);
    const std::vector<Sum> b = load_operand<Sum>(call, 1, op.transpose_b);
    const int64_t rows = shape[shape.size() - 2];
    const int64_t columns = shape.back();
    const int64_t depth = a_shape[a_shape.size() - (op.transpose_a ? 2 : 1)];
    Walk a_batches = Walk::broadcasting(leading_axes(a_shape), leading_axes(shape));
    Walk b_batches = Walk::broadcasting(leading_axes(call.inputs[1].shape()), leading_axes(shape));
    for (int64_t batch = 0; batch < a_batches.size(); ++batch) {
      const Sum* left = a.data() + (a_batches.next(1).offset * rows * depth);
      const Sum* right = b.data() + (b_batches.next(1).offset * depth * columns);
      for (int64_t row = 0; row < rows; ++row) {
        add_product(sums + (((batch * rows) + row) * columns), left + (row * depth), right, depth,
                    columns, columns);
      }
    }
  });
}

Array compute(const op::NarrowMatMul& op, const Call& call) {
  Array result = call.new_result();
  const std::vector<double> a = load_operand<double>(call, 0);
  std::vector<double> weights(call.inputs[0].shape().back());
  for (int64_t column = 0; column < op.columns; ++column) {
    read_column(op, call, column, weights);
    for (int64_t row = 0; row * op.columns < result.size(); ++row) {
      const double sum = std::transform_reduce(weights.begin(), weights.end(),
                                               a.begin() + (row * std::ssize(weights)), 0.0);
      result.set_double((row * op.columns) + column, sum);
    }
  }
  return result;
}

Array compute(const op::Conv& op, const Call& call) {
  return contract(call, [&]<typename Sum>(Sum* sums, const Extents& shape) {
    std::vector<Sum> input = load_operand<Sum>(call, 0);
    const std::vector<Sum> filter = load_operand<Sum>(call, 1);
    const int64_t channels = call.inputs[0].shape().back();
    // The padding is zeros, which make a difference only to weights that are not finite.
    std::optional<int64_t> padding_pixel;
    if (!is_finite(call.inputs[1])) {
      padding_pixel = std::ssize(input) / channels;
      input.resize(input.size() + channels);
    }
    const int64_t outputs = shape.back();
    const int64_t group_channels = channels / op.groups;
    const int64_t group_outputs = outputs / op.groups;
    const auto add_tap = [&](int64_t tap, int64_t output_pixel, int64_t input_pixel) {
      Sum* target = sums + (output_pixel * outputs);
      const Sum* source = input.data() + (input_pixel * channels);
      const Sum* weights = filter.data() + (tap * group_channels * outputs);
      if (group_channels == 1 && group_outputs == 1) {
        for (int64_t i = 0; i < outputs; ++i) {
          target[i] += source[i] * weights[i];
        }
        return;
      }
      for (int64_t group = 0; group < op.groups; ++group) {
        add_product(target + (group * group_outputs), source + (group * group_channels),
                    weights + (group * group_outputs), group_channels, group_outputs, outputs);
      }
    };
    for_each_tap(op.window, call.symbols, shape, call.inputs[0].shape(), add_tap, padding_pixel);
  });
}

Array compute(const op::ConvTranspose& op, const Call& call) {
  return contract(call, [&]<typename Sum>(Sum* sums, const Extents& shape) {
    const std::vector<Sum> input = load_operand<Sum>(call, 0);
    const std::vector<Sum> filter = load_operand<Sum>(call, 1);
    const int64_t channels = call.inputs[0].shape().back();
    const int64_t outputs = shape.back();
    const auto add_tap = [&](int64_t tap, int64_t input_pixel, int64_t output_pixel) {
      add_product(sums + (output_pixel * outputs), input.data() + (input_pixel * channels),
                  filter.data() + (tap * channels * outputs), channels, outputs, outputs);
    };
    for_each_tap(op.window, call.symbols, call.inputs[0].shape(), shape, add_tap);
  });
}

}  // namespace kiln::reference

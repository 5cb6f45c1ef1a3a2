#include "plan/tile/skip_zeros.h"

#include <algorithm>

#include "support/integers.h"

namespace kiln::plan {
namespace {

constexpr int kMostVectors = 4;

bool is_zero(const Array& weights, int64_t index) {
  // A pruning mask leaves negative zeros.
  if (weights.dtype() == DType::Float32) {
    return weights.values<float>()[index] == 0;
  }
  return weights.integer_at(index) == 0;
}

/// The bytes from the start of a row to each step.
std::vector<int32_t> find_steps(const Kernel& kernel) {
  const View& a = kernel.inputs[0];
  std::vector<int32_t> places{0};
  for (int axis = a.rank() - kernel.tiling.depth_axes; axis < a.rank(); ++axis) {
    const int step = axis + 1 == a.rank() ? kernel.tiling.multiply.depth : 1;
    std::vector<int32_t> longer;
    for (const int32_t place : places) {
      for (int64_t i = 0; i < a.shape[axis].value(); i += step) {
        longer.push_back(place + (i * a.strides[axis].value() * size_of(a.dtype)));
      }
    }
    places = std::move(longer);
  }
  return places;
}

bool can_skip(const Kernel& kernel, const Array& weights, const Matrices& matrices) {
  const View& a = kernel.inputs[0];
  int64_t reach = 0;
  for (int axis = a.rank() - kernel.tiling.depth_axes; axis < a.rank(); ++axis) {
    if (!matrices.has_plain_rows || !a.strides[axis].is_constant()) {
      return false;
    }
    reach += std::abs(a.strides[axis].value()) * a.shape[axis].value() * size_of(a.dtype);
  }
  const bool has_dots = kernel.tiling.multiply.depth > 1;
  return (has_dots || weights.dtype() == DType::Float32) && matrices.starts.size() == 1 &&
         matrices.runs * matrices.run * matrices.columns > 0 &&
         std::max<int64_t>(reach, weights.byte_size()) < INT32_MAX / 64;
}

}  // namespace

std::vector<double> find_kept_shares(const Kernel& kernel, const Plan& plan,
                                     const Matrices& matrices) {
  const Array& weights = plan.buffers[matrices.buffer].content;
  if (!can_skip(kernel, weights, matrices)) {
    return {};
  }
  const Multiply& multiply = kernel.tiling.multiply;
  // This ends at the first weight of nearly every block of a model that is not pruned.
  const auto has_weights = [&](int64_t run, int64_t k, int64_t vector) {
    const int64_t end = std::min((vector + 1) * multiply.lanes, matrices.columns);
    for (int64_t i = k; i < std::min(k + multiply.depth, matrices.run); ++i) {
      const int64_t row = matrices.starts[0] + (((run * matrices.run) + i) * matrices.depth_stride);
      for (int64_t column = vector * multiply.lanes; column < end; ++column) {
        if (!is_zero(weights, row + (column * matrices.column_stride))) {
          return true;
        }
      }
    }
    return false;
  };
  const int64_t vectors = ceil_div(matrices.columns, multiply.lanes);
  std::vector<double> shares(kMostVectors);
  std::vector<bool> is_kept(vectors);
  for (int64_t run = 0; run < matrices.runs; ++run) {
    for (int64_t k = 0; k < matrices.run; k += multiply.depth) {
      for (int64_t vector = 0; vector < vectors; ++vector) {
        is_kept[vector] = has_weights(run, k, vector);
      }
      for (int width = 1; width <= kMostVectors; ++width) {
        for (int64_t first = 0; first < vectors; first += width) {
          const int64_t count = std::min<int64_t>(width, vectors - first);
          const auto start = is_kept.begin() + first;
          shares[width - 1] += std::find(start, start + count, true) != start + count ? count : 0;
        }
      }
    }
  }
  for (double& share : shares) {
    share /= matrices.runs * ceil_div(matrices.run, multiply.depth) * vectors;
  }
  return shares[0] < 1 ? shares : std::vector<double>{};
}

void skip_zeros(Kernel& kernel, Plan& plan, const Array& packed) {
  Tiling& tiling = kernel.tiling;
  const std::vector<int32_t> places = find_steps(kernel);
  const int64_t vectors = ceil_div(kernel.outputs[0].shape.back().value(), tiling.multiply.lanes);
  const int element = size_of(packed.dtype());
  std::vector<std::byte> kept;
  std::vector<int32_t> table;
  int64_t next = 0;
  for (int64_t first = 0; first < vectors; first += tiling.vectors) {
    const int64_t count = std::min<int64_t>(tiling.vectors, vectors - first) *
                          tiling.multiply.lanes * tiling.multiply.depth;
    const size_t head = table.size();
    table.insert(table.end(), {static_cast<int32_t>(kept.size()), 0});
    std::vector<int32_t> skipped;
    for (const int32_t place : places) {
      int64_t zeros = 0;
      while (zeros < count && is_zero(packed, next + zeros)) {
        ++zeros;
      }
      (zeros == count ? skipped : table).push_back(place);
      if (zeros < count) {
        const std::byte* step = packed.data() + (next * element);
        kept.insert(kept.end(), step, step + (count * element));
        ++table[head + 1];
      }
      next += count;
    }
    table.insert(table.end(), skipped.begin(), skipped.end());
  }
  kept.resize(std::max<size_t>(kept.size(), element));
  const View weights =
      plan.add_weights(Array::copy(packed.dtype(), {std::ssize(kept) / element}, kept.data()));
  Shape shape(kernel.outputs[0].shape.begin(), kernel.outputs[0].shape.begin() + tiling.batch_axes);
  shape.push_back(weights.size());
  kernel.inputs[1] = broadcast(weights, shape);
  kernel.inputs.push_back(plan.add_weights(Array::copy(
      DType::Int32, {ceil_div(vectors, tiling.vectors), std::ssize(places) + 2}, table.data())));
  tiling.is_packed = true;
  tiling.skips_zeros = true;
  tiling.prefetching_tiles = 0;
}

}  // namespace kiln::plan

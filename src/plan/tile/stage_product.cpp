#include "plan/tile/stage_product.h"

#include <algorithm>
#include <cmath>

#include "plan/tile/register_tile.h"
#include "support/half.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

/// Bounds the scratch memory, and how many products are summed.
constexpr int64_t kMostDepth = 1 << 15;

/// The instruction, and how many parts an operand has.
std::optional<Tiling> choose_instruction(DType weights, const Options& options) {
  const bool is_real = weights == DType::Float32;
  const Multiply* multiply = options.target.find_tile_multiply(is_real ? DType::BFloat16 : weights);
  if (multiply == nullptr && is_real && options.allows_bfloat16) {
    multiply = options.target.find_multiply(DType::BFloat16);
  }
  if (multiply == nullptr) {
    return std::nullopt;
  }
  return Tiling{.multiply = *multiply, .parts = is_real && !options.allows_bfloat16 ? 2 : 1};
}

/// Chooses the register tile and the block, and gives the cycles for one matrix.
double choose_tile(Tiling& tiling, int64_t rows, const Matrices& matrices, const Options& options) {
  const Multiply& multiply = tiling.multiply;
  const Target& target = options.target;
  const int64_t depth = matrices.runs * matrices.run;
  const int64_t steps = ceil_div(depth, int64_t{multiply.depth} * multiply.tile);
  const int64_t vectors = ceil_div(matrices.columns, multiply.lanes);
  double cycles = 0;
  if (multiply.tile > 1) {
    tiling.rows = 2 * multiply.tile;
    tiling.vectors = 2;
    // Three products load only twice the tiles of one. A lone tile of sums waits for itself.
    const double each =
        vectors == 1 && rows <= multiply.tile ? multiply.cost.latency : multiply.cost.cycles;
    cycles = each * (tiling.parts == 2 ? 2.5 : 1) * ceil_div(rows, multiply.tile) * vectors * steps;
  } else {
    const RegisterTile tile =
        choose_register_tile({1, rows, 0, vectors, steps, 14}, multiply, options);
    tiling.rows = tile.rows;
    tiling.vectors = tile.vectors;
    cycles = tile.cycles;
  }

  // Each block reads all the weights again, so with many of them it is as large as can be.
  const int64_t row_bytes = steps * multiply.tile * multiply.left_bytes() * tiling.parts;
  const int64_t weight_bytes = row_bytes * vectors * multiply.lanes;
  const int64_t budget =
      weight_bytes <= target.level2_bytes / 4 ? target.level1_bytes / 2 : target.level2_bytes / 3;
  const int64_t tiles = ceil_div(rows, tiling.rows);
  const int64_t blocks = ceil_div(tiles, std::max<int64_t>(budget / (row_bytes * tiling.rows), 1));
  tiling.block = std::min<int64_t>(options.choices.block.value_or(ceil_div(tiles, blocks)), tiles);

  const bool is_real = is_float(multiply.types.sums);
  const int64_t run_vectors = ceil_div(matrices.run * (is_real ? 4 : 1), target.vector_bytes);
  const double staging = 10 + ((is_real ? 4.0 * tiling.parts : 2.0) * matrices.runs * run_vectors);
  constexpr double kCyclesPerStoredVector = 5;
  constexpr double kCyclesPerCall = 300;
  cycles += kCyclesPerCall + (rows * (staging + (kCyclesPerStoredVector * vectors)));
  return with_cold_weights(cycles, weight_bytes);
}

/// Whether all are finite, and the largest is far from the ends of the range.
bool can_split(const Array& weights) {
  float largest = 0;
  bool is_bounded = true;
  for (const float weight : weights.values<float>()) {
    is_bounded &= std::abs(weight) <= 0x1p20F;
    largest = std::max(largest, std::abs(weight));
  }
  return is_bounded && largest >= 0x1p-20F;
}

/// The matrices as [matrix][step][part][depth of a step][column], in the instruction's type.
Array arrange_in_steps(const Array& source, const Matrices& matrices, const Tiling& tiling) {
  const int64_t step = int64_t{tiling.multiply.depth} * tiling.multiply.tile;
  const int64_t depth = matrices.runs * matrices.run;
  const int64_t height = round_up(depth, step) * tiling.parts;
  const int64_t columns = matrices.columns;
  Array arranged(tiling.multiply.types.right, {std::ssize(matrices.starts), height, columns});
  for (int64_t row = 0; row < std::ssize(matrices.starts) * depth; ++row) {
    const int64_t k = row % depth;
    const int64_t from = matrices.starts[row / depth] + (k * matrices.depth_stride);
    const int64_t to =
        ((row / depth * height) + (k / step * step * tiling.parts) + (k % step)) * columns;
    if (source.dtype() != DType::Float32) {
      const uint8_t* bytes = source.values<uint8_t>().data() + from;
      uint8_t* copies = arranged.values<uint8_t>().data() + to;
      for (int64_t column = 0; column < columns; ++column) {
        copies[column] = bytes[column * matrices.column_stride];
      }
      continue;
    }
    const float* weights = source.values<float>().data() + from;
    uint16_t* parts = arranged.values<uint16_t>().data() + to;
    for (int64_t column = 0; column < columns; ++column) {
      const float weight = weights[column * matrices.column_stride];
      parts[column] = float_to_bfloat16(weight);
      if (tiling.parts == 2) {
        parts[(step * columns) + column] =
            float_to_bfloat16(weight - bfloat16_to_float(parts[column]));
      }
    }
  }
  return arranged;
}

Array pack_in_steps(const Array& source, const Matrices& matrices, const Tiling& tiling) {
  const Array arranged = arrange_in_steps(source, matrices, tiling);
  const int64_t height = arranged.shape()[1];
  std::vector<int64_t> starts(matrices.starts.size());
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    starts[i] = i * height * matrices.columns;
  }
  const int64_t lanes = tiling.multiply.lanes;
  return pack_weights(arranged, starts,
                      {1, height, tiling.multiply.depth, matrices.columns, matrices.columns, 1,
                       tiling.vectors * lanes, lanes});
}

}  // namespace

bool try_staging(Kernel& kernel, Plan& plan, const Options& options, const Matrices& matrices,
                 double other_cycles, PackedWeights& packed) {
  // The estimates are rough, and vectors are the safer guess.
  constexpr double kLeastGain = 1.2;
  const Array source = plan.buffers[matrices.buffer].content;
  const int64_t depth = matrices.runs * matrices.run;
  std::optional<Tiling> tiling = choose_instruction(source.dtype(), options);
  if (!tiling || options.choices.staged == 0 || options.favours_size || depth > kMostDepth ||
      depth == 0 || kernel.outputs[0].size() == 0 || !matrices.has_plain_rows) {
    return false;
  }
  const Shape& shape = kernel.outputs[0].shape;
  tiling->batch_axes = kernel.tiling.batch_axes;
  tiling->depth_axes = kernel.tiling.depth_axes;
  const int row_axes = kernel.outputs[0].rank() - 1 - tiling->batch_axes;
  const int64_t rows = estimate(product(std::span(shape).subspan(tiling->batch_axes, row_axes)));
  const double cycles = choose_tile(*tiling, rows, matrices, options);
  if ((!options.choices.staged && cycles * kLeastGain > other_cycles) ||
      (tiling->parts == 2 && !can_split(source))) {
    return false;
  }
  kernel.algorithm = Algorithm::Staged;
  kernel.tiling = *tiling;
  merge_axes({kernel.inputs.data()}, tiling->batch_axes, row_axes);
  merge_axes(result_views(kernel), tiling->batch_axes, row_axes);

  const int64_t lanes = tiling->multiply.lanes;
  // No other packing has a dot of no width, so the key is this kind's own.
  const Packing key{1,
                    depth,
                    0,
                    matrices.columns,
                    matrices.depth_stride,
                    matrices.column_stride,
                    tiling->vectors * lanes,
                    lanes};
  const auto [entry, is_new] = packed.try_emplace({matrices.buffer, matrices.starts, key});
  if (is_new) {
    entry->second = plan.add_weights(pack_in_steps(source, matrices, *tiling));
  }
  use_packed(kernel, matrices, entry->second);
  return true;
}

}  // namespace kiln::plan

#include "plan/tile/tile_narrow_product.h"

#include <algorithm>
#include <cmath>

#include "graph/narrow_weights.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

constexpr int kFewRows = 4;
constexpr int kMostRows = 8;
constexpr int kMostVectors = 4;

/// Those that hold the constants with which weights are taken out of their words.
int constants_of(const Multiply& multiply) {
  return multiply.has_short_sums() ? 3 : 1;
}

/// One step of a tile: the weights of each vector are taken out, and then meet every row.
double step_cycles(const Multiply& multiply, const Target& target, int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0) {
    return 0;
  }
  const double unpacking = multiply.depth == 4 ? 0.75 : 1.25;
  const double loading = static_cast<double>(rows + vectors) / target.loads_per_cycle;
  const double working = vectors * ((rows * multiply.cost.cycles) + unpacking);
  // Sums of bytes begin afresh every few steps, so they do not wait for each other.
  const double waiting = multiply.depth == 1 ? multiply.cost.latency : 0;
  return std::max({working, loading, waiting}) + (0.1 * loading);
}

}  // namespace

void tile_narrow_product(Kernel& kernel, const Options& options) {
  const Target& target = options.target;
  const View& a = kernel.inputs[0];
  Tiling& tiling = kernel.tiling;
  tiling.multiply = is_float(a.dtype) ? target.multiply_for(a.dtype) : target.narrow_multiply();
  tiling.by_lines = true;
  const Multiply& multiply = tiling.multiply;
  const Dim& line = a.shape.end()[-2];
  const int64_t all_rows = std::max<int64_t>(estimate(line), 1);
  const int64_t all_vectors =
      ceil_div(kernel.outputs[0].shape.back().value(), target.vector_bytes / 4);
  const int registers =
      target.vector_registers - 1 - multiply.cost.registers - constants_of(multiply);

  // Few rows of bytes wait for memory, which is half as fast again for one panel at a time.
  const bool waits = multiply.depth > 1 && all_rows <= kFewRows;
  const int64_t widest = waits ? kNarrowPanel * 4 / target.vector_bytes : kMostVectors;
  const int64_t most_vectors = std::min<int64_t>({widest, kMostVectors, all_vectors});

  // With scales, a tile is best if its totals fit beside its sums, where there is room for that.
  const bool has_totals =
      kernel.inputs.size() > 2 && multiply.depth == 4 && target.vector_registers >= 32;

  double best = HUGE_VAL;
  for (int vectors = 1; vectors <= most_vectors; ++vectors) {
    // Each vector has its sums, its word and the weights that come from it.
    const int fitting = ((registers / vectors) - 2) / (has_totals ? 2 : 1);
    const int64_t most_rows = std::min<int64_t>({std::max(fitting, 1), all_rows, kMostRows});
    for (int rows = 1; rows <= most_rows; ++rows) {
      const auto line_cycles = [&](int64_t width) {
        const int64_t tiles = all_rows / rows;
        return (tiles * step_cycles(multiply, target, rows, width)) +
               step_cycles(multiply, target, all_rows % rows, width);
      };
      const int64_t panels = all_vectors / vectors;
      const double cycles = (panels * line_cycles(vectors)) + line_cycles(all_vectors % vectors);
      if (cycles < best) {
        best = cycles;
        tiling.rows = rows;
        tiling.vectors = vectors;
      }
    }
  }
  tiling.rows = options.choices.rows.value_or(tiling.rows);
  tiling.vectors = options.choices.vectors.value_or(tiling.vectors);
  // A block's rows stay in the second-level cache while all the weights go by.
  const int64_t tile_bytes = tiling.rows * a.shape.back().value() * size_of(a.dtype);
  tiling.block =
      options.choices.block.value_or(std::max<int64_t>(target.level2_bytes / 2 / tile_bytes, 1));
}

}  // namespace kiln::plan

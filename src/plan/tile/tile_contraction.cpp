#include "plan/tile/tile_contraction.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plan/tile/product_views.h"
#include "plan/tile/register_tile.h"
#include "plan/tile/skip_zeros.h"
#include "plan/tile/stage_product.h"
#include "plan/tile/weight_layouts.h"
#include "plan/tile/winograd.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

/// The most rows that a tile may have if they lie `bytes` apart. At multiples of the page size they
/// would compete for one set of the first-level cache.
int most_rows_at(const Dim& bytes) {
  constexpr int kWays = 8;
  constexpr int kMost = 16;
  return bytes.is_constant() && bytes != 0 && bytes.value() % 4096 == 0 ? kWays : kMost;
}

int64_t open_unit(const Dim& extent) {
  int64_t unit = extent.is_constant() ? 0 : extent.offset();
  for (const Term& term : extent.terms()) {
    unit = std::gcd(unit, term.coefficient);
  }
  return unit;
}

/// Gives the cycles for one matrix. `kept_share` is that of the steps, if zeros are skipped.
double choose_tile(Kernel& kernel, const Options& options, std::optional<double> kept_share = {}) {
  // Each row that is not evenly spaced needs a general-purpose register.
  constexpr int kMostPointers = 7;
  Tiling& tiling = kernel.tiling;
  View& a = kernel.inputs[0];
  const View& result = kernel.outputs[0];
  const int first = tiling.batch_axes;
  const int row_axes = result.rank() - 1 - first;

  std::vector<View*> all = result_views(kernel);
  all.push_back(&a);
  const int shared_axes = merge_axes(all, first, row_axes);
  View flat_a = a;
  const bool is_a_even = merge_axes({&flat_a}, first, shared_axes) == 1;
  const Dim rows = product(std::span(result.shape).subspan(first, shared_axes));
  const Dim line = result.shape.end()[-2];
  const Dim spacing = a.strides[first + shared_axes - 1] * size_of(a.dtype);
  const int most_even_rows = spacing.is_constant() ? most_rows_at(spacing) : kMostPointers;

  const auto depth = std::span(a.shape).last(tiling.depth_axes);
  const int split = tiling.is_paired ? 2 : 1;
  Product by_lines{estimate(rows) / std::max<int64_t>(estimate(line), 1),
                   estimate(line),
                   open_unit(line),
                   ceil_div(estimate(result.shape.back()), tiling.multiply.lanes / split),
                   estimate(product(depth.first(depth.size() - 1))) *
                       ceil_div(estimate(depth.back()), int64_t{split} * tiling.multiply.depth),
                   most_even_rows};
  by_lines.is_paired = tiling.is_paired;
  if (kept_share) {
    // Each row of floats is searched for bad values too.
    const int64_t searched =
        is_float(a.dtype) ? ceil_div(by_lines.steps, tiling.multiply.lanes) : 0;
    by_lines.cycles_per_row += 4 + searched;
    by_lines.steps = std::lround(*kept_share * by_lines.steps);
    by_lines.is_indexed = true;
  }
  Product flat = by_lines;
  flat.lines = 1;
  flat.line = estimate(rows);
  flat.open_unit = open_unit(rows);
  flat.most_rows = is_a_even ? most_even_rows : kMostPointers;
  flat.cycles_per_row += 5;

  RegisterTile tile = choose_register_tile(by_lines, tiling.multiply, options);
  const RegisterTile flat_tile = choose_register_tile(flat, tiling.multiply, options);
  tiling.by_lines =
      shared_axes == 1 || options.choices.lines.value_or(tile.cycles <= flat_tile.cycles) != 0;
  if (!tiling.by_lines) {
    tile = flat_tile;
    a = flat_a;
    merge_axes(result_views(kernel), first, shared_axes);
  }
  tiling.rows = tile.rows;
  tiling.vectors = static_cast<int>(ceil_div(tile.vectors, split));

  // With few weights, a block's rows should fit the first-level cache. More weights are read again
  // for each block, so blocks should be as large as the second level allows beside them. Long
  // blocks also leave time to fetch the next panel when the weights are met for the first time.
  const Target& target = options.target;
  const Product& chosen = tiling.by_lines ? by_lines : flat;
  const int64_t tiles = std::max<int64_t>(chosen.lines * ceil_div(chosen.line, tile.rows), 1);
  const int64_t weight_bytes = chosen.steps * chosen.column_vectors * tiling.multiply.right_bytes();
  const int64_t row_bytes = std::max<int64_t>(
      std::min(estimate(product(depth)) * size_of(a.dtype), 2 * std::abs(estimate(spacing))), 16);
  const bool are_weights_small = weight_bytes <= 2 * target.level1_bytes;
  const int64_t share = weight_bytes <= target.level2_bytes / 2 ? 4 : 2;
  const int64_t budget = are_weights_small ? target.level1_bytes / 3 : target.level2_bytes / share;
  constexpr int64_t kLeastTasks = 8;
  const int64_t panels = std::max<int64_t>(ceil_div(chosen.column_vectors, tile.vectors), 1);
  const int64_t fitting = std::max<int64_t>(budget / (row_bytes * tile.rows), 1);
  const int64_t blocks = std::max(ceil_div(tiles, fitting), ceil_div(kLeastTasks, panels));
  const bool is_one_block = !are_weights_small && fitting >= tiles && panels > 1;
  // Open rows may be far more than their estimate.
  const int64_t one_block = rows.is_constant() ? tiles : fitting;
  tiling.block = options.choices.block.value_or(is_one_block ? one_block : ceil_div(tiles, blocks));
  tiling.has_every_height = !options.favours_size;
  if (tiling.block > 1 && weight_bytes > target.level1_bytes) {
    tiling.prefetching_tiles = rows.is_constant() ? tiling.block : 2;
  }
  return with_cold_weights(tile.cycles, weight_bytes);
}

struct Candidate {
  Kernel kernel;
  double cycles;
};

bool can_pair(const Kernel& viewed, const Plan& plan, const Options& options,
              const Matrices& matrices) {
  const Multiply& multiply = viewed.tiling.multiply;
  const View& a = viewed.inputs[0];
  const bool may_read_past = plan.buffers[a.buffer].may_read_past();
  const bool has_rest = matrices.run % (int64_t{2} * multiply.depth) != 0;
  // Without memory operands, a target multiplies by lanes of a register and needs no broadcasts.
  return options.choices.paired != 0 && options.target.has_memory_operands &&
         !options.favours_size && matrices.has_plain_rows && matrices.run > 0 &&
         (a.dtype == DType::Float32 || (multiply.depth > 1 && (may_read_past || !has_rest)));
}

/// The product without Winograd's algorithm, staging or skipping.
Candidate choose_direct(const Kernel& viewed, const Options& options, bool may_pair) {
  Candidate plain{viewed};
  plain.cycles = choose_tile(plain.kernel, options);
  if (!may_pair) {
    return plain;
  }
  constexpr double kLeastGain = 1.03;
  Candidate paired{viewed};
  paired.kernel.tiling.is_paired = true;
  paired.cycles = choose_tile(paired.kernel, options);
  return options.choices.paired || paired.cycles * kLeastGain < plain.cycles ? paired : plain;
}

/// Large matrices of weights get one layout whatever the number of rows, so that the programs for
/// different lengths of a sequence can share them. Such panels are also near the best for any.
Options with_common_layout(const Kernel& viewed, Options options) {
  const View& weights = viewed.inputs[1];
  const Target& target = options.target;
  // One row needs wider panels to keep up with the second-level cache.
  const bool is_one_row = viewed.outputs[0].size() == weights.shape.back();
  const int64_t largest_free = target.level2_bytes / (is_one_row ? 1 : 2);
  if (viewed.anchor->is<op::MatMul>() && !options.favours_size && options.choices.paired != 1 &&
      estimate(weights.bytes()) > largest_free &&
      estimate(weights.shape.back()) >= int64_t{8} * viewed.tiling.multiply.lanes) {
    // With lane operands, weights are loaded in pairs.
    const int vectors = target.vector_registers < 32 ? 2 : 3 + (target.has_lane_operands ? 1 : 0);
    options.choices = combined(options.choices, {.vectors = vectors, .paired = 0});
  }
  return options;
}

/// The best way to skip zeros, if there is one that clearly takes less than `cycles`.
std::optional<Candidate> choose_sparse(const Kernel& viewed, const Plan& plan, Options options,
                                       const Matrices& matrices, double cycles) {
  const Choices forced = options.choices;
  if (forced.sparse == 0 || options.favours_size) {
    return std::nullopt;
  }
  constexpr double kLeastGain = 1.1;
  double best = forced.sparse ? HUGE_VAL : cycles / kLeastGain;
  std::optional<Candidate> chosen;
  const std::vector<double> shares = find_kept_shares(viewed, plan, matrices);
  for (int vectors = 1; vectors <= std::ssize(shares); ++vectors) {
    if (forced.vectors.value_or(vectors) == vectors) {
      options.choices.vectors = vectors;
      Candidate candidate{viewed};
      candidate.cycles = choose_tile(candidate.kernel, options, shares[vectors - 1]);
      if (candidate.cycles < best) {
        best = candidate.cycles;
        chosen = std::move(candidate);
      }
    }
  }
  return chosen;
}

Packing packing_of(const Matrices& matrices, const Tiling& tiling) {
  const int64_t lanes = tiling.multiply.lanes;
  const int64_t split = tiling.is_paired ? 2 : 1;
  return {matrices.runs,          matrices.run,          split * tiling.multiply.depth,
          matrices.columns,       matrices.depth_stride, matrices.column_stride,
          tiling.vectors * lanes, lanes / split};
}

}  // namespace

void tile_contraction(Kernel& kernel, Plan& plan, const Options& options, PackedWeights& packed) {
  const Multiply multiply = options.target.multiply_for(kernel.inputs[1].dtype);
  Kernel viewed = kernel;
  viewed.tiling.multiply = multiply;
  view_as_product(viewed, multiply.depth > 1);
  const std::optional<Matrices> matrices = find_matrices(viewed, plan);
  const Options common = matrices ? with_common_layout(viewed, options) : options;
  Candidate direct =
      choose_direct(viewed, common, matrices && can_pair(viewed, plan, common, *matrices));
  if (!matrices) {
    expect(multiply.depth == 1, "dot instructions need constant weights");
    kernel = std::move(direct.kernel);
    kernel.tiling.prefetching_tiles = 0;
    return;
  }

  // Each algorithm must beat those before it, unless it is forced.
  const std::optional<WinogradChoice> winograd = choose_winograd(kernel, options, direct.cycles);
  double cycles = winograd ? winograd->cycles : direct.cycles;
  cycles = winograd && options.choices.winograd ? 0 : cycles;
  std::optional<Candidate> sparse = choose_sparse(viewed, plan, options, *matrices, cycles);
  if (sparse) {
    cycles = options.choices.sparse ? 0 : sparse->cycles;
  }
  if (try_staging(viewed, plan, options, *matrices, cycles, packed)) {
    kernel = std::move(viewed);
    return;
  }
  if (winograd && !sparse) {
    use_winograd(kernel, plan, winograd->tiling);
    return;
  }
  kernel = std::move(sparse ? sparse->kernel : direct.kernel);
  const Packing packing = packing_of(*matrices, kernel.tiling);
  const auto pack = [&] {
    return pack_weights(plan.buffers[matrices->buffer].content, matrices->starts, packing);
  };
  if (sparse) {
    skip_zeros(kernel, plan, pack());
    return;
  }
  const auto [entry, is_new] = packed.try_emplace({matrices->buffer, matrices->starts, packing});
  if (is_new) {
    entry->second = plan.add_weights(
        options.layouts != nullptr ? options.layouts->packed().add(pack()) : pack());
  }
  use_packed(kernel, *matrices, entry->second);
}

}  // namespace kiln::plan

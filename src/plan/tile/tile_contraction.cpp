#include "plan/tile/tile_contraction.h"

#include <algorithm>
#include <numeric>

#include "plan/tile/register_tile.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

/// a[group, image, outputs..., taps..., channel] over the image itself, and the filter as
/// b[group, taps..., channel, column].
void view_convolution(Kernel& kernel) {
  const op::Conv& conv = *kernel.anchor->as<op::Conv>();
  View& a = kernel.inputs[0];
  View& b = kernel.inputs[1];
  const Dim columns = floor_div(b.shape.back(), conv.groups);
  const int last = a.rank() - 1;
  for (int axis = 1; axis < last; ++axis) {
    const WindowAxis& window = conv.window[axis - 1];
    a.shape.insert(a.shape.end() - 1, window.size);
    a.strides.insert(a.strides.end() - 1, a.strides[axis] * window.dilation);
    a.shape[axis] = kernel.outputs[0].shape[axis];
    a.strides[axis] = a.strides[axis] * window.stride;
  }
  const auto lead_with_groups = [&](View& view, const Dim& inner) {
    const int axis = view.rank() - 1;
    view = with_axis_moved(with_axis_split(view, axis, conv.groups, inner), axis, 0);
  };
  lead_with_groups(a, Dim(b.shape.end()[-2]));
  lead_with_groups(b, columns);
  for (View* view : result_views(kernel)) {
    lead_with_groups(*view, columns);
  }
  kernel.tiling.batch_axes = 1;
  kernel.tiling.depth_axes = last;
}

/// Broadcasts both operands over the batch. Trailing batch axes along which b does not change
/// become row axes.
void view_matmul(Kernel& kernel) {
  broadcast_over_batch(kernel);
  View& b = kernel.inputs[1];
  int batch_axes = b.rank() - 2;
  for (; batch_axes > 0 && b.strides[batch_axes - 1] == 0; --batch_axes) {
    b.shape.erase(b.shape.begin() + batch_axes - 1);
    b.strides.erase(b.strides.begin() + batch_axes - 1);
  }
  kernel.tiling.batch_axes = batch_axes;
  kernel.tiling.depth_axes = 1;
}

void merge_batch_and_depth(Kernel& kernel) {
  Tiling& tiling = kernel.tiling;
  View& a = kernel.inputs[0];
  View& b = kernel.inputs[1];
  std::vector<View*> all = result_views(kernel);
  all.insert(all.end(), {&a, &b});
  tiling.batch_axes = merge_axes(all, 0, tiling.batch_axes);

  const int first = a.rank() - tiling.depth_axes;
  tiling.depth_axes = merge_axes({&a}, first, tiling.depth_axes);
  if (tiling.multiply.depth > 1 && a.strides.back() != 1) {
    // A dot needs a dense run to read, even if that is a single channel.
    a.shape.emplace_back(1);
    a.strides.emplace_back(1);
    ++tiling.depth_axes;
  }
  // b's depth is evenly strided, so it can follow a's.
  View depth = b;
  merge_axes({&depth}, tiling.batch_axes, b.rank() - 1 - tiling.batch_axes);
  b = depth;
  for (int axis = first; axis < a.rank() - 1; ++axis) {
    const Dim inner = product(std::span(a.shape).subspan(axis + 1));
    b = with_axis_split(b, b.rank() - 2, a.shape[axis], inner);
  }
}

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

void choose_tile(Kernel& kernel, const Options& options) {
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
  Product by_lines{estimate(rows) / std::max<int64_t>(estimate(line), 1),
                   estimate(line),
                   open_unit(line),
                   ceil_div(estimate(result.shape.back()), tiling.multiply.lanes),
                   ceil_div(estimate(product(depth)), tiling.multiply.depth),
                   most_even_rows};
  Product flat = by_lines;
  flat.lines = 1;
  flat.line = estimate(rows);
  flat.open_unit = open_unit(rows);
  flat.most_rows = is_a_even ? most_even_rows : kMostPointers;
  flat.cycles_per_row = 6;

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
  tiling.vectors = tile.vectors;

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
  tiling.block = options.choices.block.value_or(is_one_block ? tiles : ceil_div(tiles, blocks));
  tiling.has_every_height = !options.favours_size;
  if (tiling.block > 1 && weight_bytes > target.level1_bytes) {
    // An open block may turn out short, so its first tiles do all the fetching.
    tiling.prefetching_tiles = rows.bounds().has_upper() ? tiling.block : 2;
  }
}

void pack(Kernel& kernel, Plan& plan, PackedWeights& packed) {
  Tiling& tiling = kernel.tiling;
  View& b = kernel.inputs[1];
  // Along a batch axis that b is broadcast over, one packed matrix serves.
  std::vector<int64_t> starts{b.offset.value() / size_of(b.dtype)};
  Shape stored;
  for (int axis = 0; axis < tiling.batch_axes; ++axis) {
    const int64_t stride = b.strides[axis].value();
    const int64_t extent = stored.emplace_back(stride == 0 ? 1 : b.shape[axis]).value();
    std::vector<int64_t> longer;
    for (const int64_t start : starts) {
      for (int64_t i = 0; i < extent; ++i) {
        longer.push_back(start + (i * stride));
      }
    }
    starts = std::move(longer);
  }
  const auto runs = std::span(b.shape).subspan(tiling.batch_axes, tiling.depth_axes - 1);
  const Packing packing{product(runs).value(),
                        b.shape.end()[-2].value(),
                        tiling.multiply.depth,
                        b.shape.back().value(),
                        b.strides.end()[-2].value(),
                        b.strides.back().value(),
                        tiling.vectors * tiling.multiply.lanes,
                        tiling.multiply.lanes};
  const auto [entry, is_new] = packed.try_emplace({b.buffer, starts, packing});
  if (is_new) {
    entry->second = plan.add_weights(pack_weights(plan.buffers[b.buffer].content, starts, packing));
  }
  Shape shape(b.shape.begin(), b.shape.begin() + tiling.batch_axes);
  shape.emplace_back(packing.size());
  stored.emplace_back(packing.size());
  b = broadcast(dense_view(entry->second.buffer, b.dtype, stored), shape);
  tiling.is_packed = true;
}

bool can_pack(const Kernel& kernel, const Plan& plan) {
  const View& b = kernel.inputs[1];
  const Buffer& buffer = plan.buffers[b.buffer];
  bool is_fixed = b.offset.is_constant() && is_static(b.strides);
  for (int axis = 0; axis < b.rank(); ++axis) {
    is_fixed = is_fixed && (b.shape[axis].is_constant() ||
                            (axis < kernel.tiling.batch_axes && b.strides[axis] == 0));
  }
  return is_fixed && buffer.kind == Buffer::Kind::Weights && buffer.content.dtype() == b.dtype;
}

}  // namespace

void broadcast_over_batch(Kernel& kernel) {
  const Shape& result = kernel.outputs[0].shape;
  for (View& operand : kernel.inputs) {
    Shape shape(result.begin(), result.end() - 2);
    shape.insert(shape.end(), operand.shape.end() - 2, operand.shape.end());
    operand = broadcast(operand, shape);
  }
}

void tile_contraction(Kernel& kernel, Plan& plan, const Options& options, PackedWeights& packed) {
  Tiling& tiling = kernel.tiling;
  tiling.multiply = options.target.multiply_for(kernel.inputs[1].dtype);
  if (kernel.anchor->is<op::Conv>()) {
    view_convolution(kernel);
  } else {
    view_matmul(kernel);
  }
  merge_batch_and_depth(kernel);
  choose_tile(kernel, options);
  if (can_pack(kernel, plan)) {
    pack(kernel, plan, packed);
  }
  expect(tiling.is_packed || tiling.multiply.depth == 1, "dot instructions need constant weights");
  tiling.prefetching_tiles = tiling.is_packed ? tiling.prefetching_tiles : 0;
}

}  // namespace kiln::plan

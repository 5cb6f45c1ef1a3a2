#include "plan/tile/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "plan/ir/winograd_matrices.h"
#include "plan/tile/register_tile.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

struct Layer {
  Multiply multiply;
  int64_t images;
  int64_t height;
  int64_t width;
  /// The multiplications along the channels.
  int64_t steps;
  int64_t column_vectors;
  /// Whether the vectors are halves, and each step is two.
  bool is_paired = false;
};

Layer paired(Layer layer, int64_t columns) {
  layer.steps /= 2;
  layer.column_vectors = ceil_div(columns, layer.multiply.lanes / 2);
  layer.is_paired = true;
  return layer;
}

WinogradChoice winograd_candidate(const Layer& layer, int edge, const Options& options) {
  const Target& target = options.target;
  const int64_t points = int64_t{edge + 2} * (edge + 2);
  const int64_t tiles = layer.images * ceil_div(layer.height, edge) * ceil_div(layer.width, edge);
  const int split = layer.is_paired ? 2 : 1;
  const int64_t channel_vectors =
      ceil_div(split * layer.steps * layer.multiply.left_bytes(), target.vector_bytes);
  const int64_t weight_bytes =
      points * layer.steps * layer.column_vectors * layer.multiply.right_bytes();

  // Every register tile is computed whole, so the line is padded to a multiple of its rows.
  RegisterTile best{0, 0, HUGE_VAL};
  for (int rows = 1; rows <= 14; ++rows) {
    Options exact = options;
    exact.choices.rows = options.choices.rows.value_or(rows);
    const int64_t line = round_up(tiles, *exact.choices.rows);
    const int64_t fitting = (target.vector_registers - 1) / (*exact.choices.rows + 1);
    if (rows > 1 && (layer.is_paired ? layer.column_vectors : options.choices.vectors) > fitting) {
      break;
    }
    for (int vectors = 1; vectors <= std::clamp<int64_t>(fitting, 1, layer.column_vectors);
         ++vectors) {
      exact.choices.vectors =
          layer.is_paired ? layer.column_vectors : options.choices.vectors.value_or(vectors);
      Product product{points, line, 0, layer.column_vectors, layer.steps};
      product.is_paired = layer.is_paired;
      const RegisterTile tile = choose_register_tile(product, layer.multiply, exact);
      best = tile.cycles < best.cycles ? tile : best;
    }
  }

  best.vectors = static_cast<int>(ceil_div(best.vectors, split));

  // A block's transformed input and sums should stay in the second-level cache, beside the weights
  // if those fit too. Otherwise each block streams them again.
  const bool are_weights_small = weight_bytes <= target.level2_bytes / 2;
  const int64_t budget = are_weights_small ? target.level2_bytes / 6 : target.level2_bytes * 2 / 3;
  const int64_t tile_bytes = points * (channel_vectors + best.vectors) * target.vector_bytes;
  const int64_t row_tiles = ceil_div(tiles, best.rows);
  const int64_t blocks = ceil_div(row_tiles, std::max<int64_t>(budget / tile_bytes / best.rows, 1));

  Tiling tiling{
      best.rows, best.vectors,
      std::min<int64_t>(options.choices.block.value_or(ceil_div(row_tiles, blocks)), row_tiles)};
  tiling.multiply = layer.multiply;
  tiling.edge = edge;
  tiling.is_packed = true;
  tiling.is_paired = layer.is_paired;
  tiling.prefetching_tiles = are_weights_small ? 0 : tiling.block;
  // Integers are only added, and their tiles need no check.
  const double cycles_per_point = is_float(layer.multiply.types.sums) ? 5 : 2.5;
  const double transforms =
      cycles_per_point * tiles * points * (channel_vectors + ceil_div(layer.column_vectors, split));
  const double streams = are_weights_small ? 1 : 1 + (0.5 * (blocks - 1));
  return {tiling, transforms + with_cold_weights(best.cycles, streams * weight_bytes)};
}

template <typename Element>
Array transform_filter(const Array& filter, const Tiling& tiling) {
  constexpr double kScale = std::is_integral_v<Element> ? 1 << kIntegerWinogradShift : 1;
  const Matrix g = winograd_matrices(tiling.edge).filter;
  const auto side = static_cast<int64_t>(g.size());
  const int64_t split = tiling.is_paired ? 2 : 1;
  const int64_t lanes = tiling.multiply.lanes / split;
  const int64_t dot = tiling.multiply.depth * split;
  const int64_t line = filter.shape()[1];
  const int64_t channels = filter.shape()[2];
  const int64_t columns = filter.shape()[3];
  const Element* taps = filter.values<Element>().data();
  Array packed(filter.dtype(), {side * side * round_up(channels, dot) * round_up(columns, lanes)});
  Element* plane = packed.values<Element>().data();
  const int64_t panel = tiling.vectors * lanes * split;
  for (int64_t first = 0; first < columns; first += panel) {
    const int64_t count = std::min(panel, columns - first);
    const int64_t width = round_up(count, lanes);
    std::vector<double> sums(count);
    for (int64_t point = 0; point < side * side; ++point) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        std::ranges::fill(sums, 0);
        for (int64_t tap = 0; tap < filter.shape()[0] * line; ++tap) {
          const double factor = kScale * g[point / side][tap / line] * g[point % side][tap % line];
          const Element* from = taps + (((tap * channels) + channel) * columns) + first;
          for (int64_t column = 0; factor != 0 && column < count; ++column) {
            sums[column] += factor * from[column];
          }
        }
        Element* to = plane + (channel / dot * dot * width) + (channel % dot);
        for (int64_t column = 0; column < count; ++column) {
          to[column * dot] = static_cast<Element>(sums[column]);
        }
      }
      plane += round_up(channels, dot) * width;
    }
  }
  return packed;
}

Array taps_to_keep(const Array& filter, const Tiling& tiling) {
  const std::vector<int64_t>& shape = filter.shape();
  std::vector<int64_t> kept;
  for (int64_t tap = 0; tap < shape[0] * shape[1]; ++tap) {
    if (tiling.is_paired || !is_corner_tap(tap / shape[1], tap % shape[1])) {
      kept.push_back(tap);
    }
  }
  Array taps(filter.dtype(), {std::ssize(kept), shape[2], shape[3]});
  const int64_t size = shape[2] * shape[3];
  float* to = taps.values<float>().data();
  for (const int64_t tap : kept) {
    to = std::copy_n(filter.values<float>().data() + (tap * size), size, to);
  }
  return taps;
}

/// Whether no input can make a scaled result overflow. Sums on the way to it may wrap.
bool fits_scaled(const Array& filter) {
  constexpr int64_t kLargestInput = 255;
  const std::span<const int16_t> weights = filter.values<int16_t>();
  std::vector<int64_t> totals(filter.shape().back());
  for (size_t row = 0; row < weights.size(); row += totals.size()) {
    for (size_t column = 0; column < totals.size(); ++column) {
      totals[column] += std::abs(weights[row + column]);
    }
  }
  return std::ranges::max(totals) * kLargestInput <= INT32_MAX >> kIntegerWinogradShift;
}

}  // namespace

bool is_winograd_eligible(const Kernel& kernel) {
  const auto* conv = kernel.anchor->as<op::Conv>();
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size <= 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return conv != nullptr && conv->groups == 1 && conv->window.size() == 2 &&
         std::ranges::all_of(conv->window, is_plain) &&
         conv->window[0].size * conv->window[1].size >= 6 &&
         kernel.anchor->inputs[1].constant() != nullptr &&
         (kernel.inputs[1].dtype == DType::Float32 || kernel.inputs[1].dtype == DType::Int16) &&
         kernel.inputs[1].size() != 0 && kernel.outputs[0].size() != 0;
}

std::optional<WinogradChoice> choose_winograd(const Kernel& kernel, const Options& options,
                                              double direct_cycles) {
  const std::optional<int> forced = options.choices.winograd;
  if (!is_winograd_eligible(kernel) || (options.favours_size && !forced)) {
    return std::nullopt;
  }
  const Array& filter = *kernel.anchor->inputs[1].constant();
  const bool is_exact = filter.dtype() == DType::Int16;
  if (is_exact && !fits_scaled(filter)) {
    return std::nullopt;
  }
  const Multiply multiply = options.target.multiply_for(filter.dtype());
  const Shape& result = kernel.outputs[0].shape;
  const Layer layer{multiply,
                    estimate(result[0]),
                    estimate(result[1]),
                    estimate(result[2]),
                    ceil_div(filter.shape()[2], multiply.depth),
                    ceil_div(result[3].value(), multiply.lanes)};
  WinogradChoice best{{}, forced ? HUGE_VAL : direct_cycles};
  // Only in one narrow panel of floats.
  const int64_t columns = result[3].value();
  const bool can_pair =
      !is_exact && options.target.has_memory_operands && layer.steps % 2 == 0 &&
      2 * columns <= 5 * int64_t{multiply.lanes} &&
      options.choices.vectors.value_or(layer.column_vectors) == layer.column_vectors;
  for (const int edge : {2, 4}) {
    if (forced.value_or(edge) == edge && (edge == 2 || !is_exact)) {
      WinogradChoice candidate = winograd_candidate(layer, edge, options);
      if (can_pair && options.choices.paired != 0) {
        const WinogradChoice other = winograd_candidate(paired(layer, columns), edge, options);
        candidate = options.choices.paired || other.cycles < candidate.cycles ? other : candidate;
      }
      best = candidate.cycles < best.cycles ? candidate : best;
    }
  }
  return best.tiling.edge != 0 ? std::optional(best) : std::nullopt;
}

void use_winograd(Kernel& kernel, Plan& plan, const Tiling& tiling) {
  const Array& filter = *kernel.anchor->inputs[1].constant();
  const bool is_exact = filter.dtype() == DType::Int16;
  kernel.algorithm = Algorithm::Winograd;
  kernel.tiling = tiling;
  const auto transform = is_exact ? transform_filter<int16_t> : transform_filter<float>;
  kernel.inputs[1] = plan.add_weights(transform(filter, kernel.tiling));
  if (!is_exact) {
    kernel.inputs.push_back(plan.add_weights(taps_to_keep(filter, tiling)));
  }
}

}  // namespace kiln::plan

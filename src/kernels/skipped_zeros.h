#pragma once

#include "kernels/tiles/multiply_tile.h"

namespace kiln::kernels {

/// Adds to a tile of float sums the products with the zeros that its panel leaves out. They are the
/// model's own, so a NaN or an infinity that meets one makes NaN. `left` has the depth in its last
/// `depth_axes`, which come to `all_steps`.
void add_skipped_products(Frame& frame, const Tensor& left, int depth_axes, Expr all_steps,
                          const TileProduct& product, std::vector<Exprs>& sums);

}  // namespace kiln::kernels

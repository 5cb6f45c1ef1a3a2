#pragma once

#include "kernels/tiles/multiply_tile.h"

namespace kiln::kernels {

/// `multiply_tile` for an instruction that sums one column of one row into a general register.
std::vector<Exprs> multiply_by_columns(Frame& frame, const TileProduct& product);

}  // namespace kiln::kernels

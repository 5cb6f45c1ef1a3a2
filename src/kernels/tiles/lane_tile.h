#pragma once

#include "kernels/tiles/multiply_tile.h"

namespace kiln::kernels {

/// `multiply_tile` for a target with lane operands. A register holds several steps of a row, and
/// the weights pass through a few others. It reads no more of a row than single steps would.
std::vector<Exprs> multiply_by_lanes(Frame& frame, const TileProduct& product);

}  // namespace kiln::kernels

#pragma once

#include "emit/llvm/operations.h"

namespace kiln::emit {

/// Emits an operation of the tile unit as AMX, and gives null for any other.
llvm::Value* select_tile_instruction(const Operation& operation);

}  // namespace kiln::emit

#pragma once

#include "runtime/core/abi.h"
#include "target/target.h"

namespace kiln {

/// What a library asks of a processor before it runs the code for a target.
kiln_cpu_needs cpu_needs(const Target& target);

/// The number of the tile registers among the parts of a processor's state.
constexpr uint32_t kTileState = 18;

}  // namespace kiln

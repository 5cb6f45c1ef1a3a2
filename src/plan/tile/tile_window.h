#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Tiles a depthwise convolution or a pool, and packs a filter of bytes. Returns the number of
/// taps.
int64_t tile_window(Kernel& kernel, Plan& plan, const Options& options);

}  // namespace kiln::plan

#pragma once

#include <map>
#include <tuple>

#include "plan/ir/plan.h"
#include "plan/options.h"
#include "plan/tile/pack_weights.h"

namespace kiln::plan {

/// What has been packed already, by source buffer, matrix starts and layout. Unrolled recurrent
/// networks read the same weights many times.
using PackedWeights = std::map<std::tuple<int, std::vector<int64_t>, Packing>, View>;

/// Turns the Conv or MatMul of `kernel` into a product of strided matrices, tiles it, and packs
/// constant weights.
void tile_contraction(Kernel& kernel, Plan& plan, const Options& options, PackedWeights& packed);

/// Gives both operands of an untiled MatMul the batch axes of its result.
void broadcast_over_batch(Kernel& kernel);

}  // namespace kiln::plan

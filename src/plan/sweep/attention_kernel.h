#pragma once

#include <optional>
#include <span>

#include "plan/ir/plan.h"

namespace kiln::plan {

/// One Attention kernel for a product, any maps, a softmax and a product, in which each reads what
/// the one before it wrote, and all have the same leading axes. Nothing if they are anything else,
/// or if there may be too few queries to fill a register tile.
std::optional<Kernel> as_attention(std::span<const Kernel> chain);

}  // namespace kiln::plan

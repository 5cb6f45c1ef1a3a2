#pragma once

#include <span>

#include "plan/sweep/band_chain.h"

namespace kiln::plan {

/// Gives each border of a padded image a kernel of its own, since each has its own rows.
Steps with_fills_split(std::span<const Step> steps);

/// The loops that run a chain, whose layers are `with_fills_split(steps)`. Shrinks the chain's
/// inner buffers to their windows.
Step make_sweep(Plan& plan, std::span<const Step> steps, const Chain& chain, const Bands& bands,
                const Options& options);

}  // namespace kiln::plan

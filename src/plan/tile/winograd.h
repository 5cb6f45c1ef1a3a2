#pragma once

#include <vector>

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Whether a Contraction is a convolution of stride 1 with a constant filter of 3x3, 3x2 or 2x3
/// taps, in Float32 or on quantised bytes that were widened to Int16.
bool is_winograd_eligible(const Kernel& kernel);

/// Makes an eligible kernel a Winograd kernel, if that is estimated to be faster.
/// Its filter is then packed as [panel][point][channel / dot][column][dot], and the last panel is
/// only padded to whole vectors. In Float32, where a tile may have to be summed directly, a third
/// input has the taps that are not in a corner, as [tap, channel, column].
bool try_winograd(Kernel& kernel, Plan& plan, const Options& options);

}  // namespace kiln::plan

#pragma once

#include <optional>

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Whether a Contraction is a convolution of stride 1 with a constant filter of 3x3, 3x2 or 2x3
/// taps, in Float32 or on quantised bytes that were widened to Int16.
bool is_winograd_eligible(const Kernel& kernel);

struct WinogradChoice {
  Tiling tiling;
  double cycles;
};

/// Nothing unless the kernel is eligible, and is estimated to be faster that way than directly.
std::optional<WinogradChoice> choose_winograd(const Kernel& kernel, const Options& options,
                                              double direct_cycles);

/// Makes it a Winograd kernel. Its filter is then packed as
/// [panel][point][channel / dot][column][dot], and the last panel is only padded to whole vectors.
/// In Float32, where a tile may have to be summed directly, a third input has the taps that are not
/// in a corner, as [tap, channel, column]. If the kernel is paired, that has them all.
void use_winograd(Kernel& kernel, Plan& plan, const Tiling& tiling);

}  // namespace kiln::plan

#pragma once

#include <string>
#include <vector>

#include "plan/choices.h"
#include "plan/ir/plan.h"

namespace kiln::plan {

/// Names a product or a window by what it computes, whatever its model and however it is tiled.
/// Tuning files hold these. Empty for any other kernel.
std::string layer_key(const Kernel& kernel);

/// Choices that each differ a little from those of a tiled kernel, the most promising first.
std::vector<Choices> alternatives_to(const Kernel& kernel, const Target& target);

}  // namespace kiln::plan

#pragma once

#include <string>
#include <vector>

#include "target/target.h"

namespace kiln {

/// The target for "host", "x86-64-v2" to "x86-64-v4", "aarch64", "aarch64+dotprod", or the name of
/// an x86-64 or 64-bit Arm CPU that LLVM knows. Throws Error for any other.
Target find_target(const std::string& name);

/// The targets for a list of such names with commas between them, the most demanding first. Of
/// those that need the same instructions, only the first is kept. The list may follow a system and
/// a colon, and a system alone stands for its usual levels. Throws Error if they differ in
/// architecture.
std::vector<Target> find_targets(const std::string& names);

/// The processors and features that such a list stands for on this machine, for keying a cache.
std::string describe_targets(const std::string& names);

}  // namespace kiln

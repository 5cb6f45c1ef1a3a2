#pragma once

#include <optional>
#include <string_view>

#include "target/target.h"

namespace kiln {

/// The target for a core such as "cortex-m4", which may end in "+soft" or "+softfp" as for GCC's
/// -mfloat-abi. None for a name of another family. Throws Error for a core that kiln does not know.
std::optional<Target> find_cortex_m(std::string_view name);

inline bool is_microcontroller(const Target& target) {
  return target.platform->architecture == Architecture::CortexM;
}

}  // namespace kiln

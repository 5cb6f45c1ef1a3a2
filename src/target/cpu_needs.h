#pragma once

#include "runtime/core/abi.h"
#include "target/target.h"

namespace kiln {

/// What a library asks of a processor before it runs the code for a target.
kiln_cpu_needs cpu_needs(const Target& target);

}  // namespace kiln

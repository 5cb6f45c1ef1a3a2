#pragma once

#include <cstdint>
#include <string>

#include "kiln/dtype.h"

namespace kiln {

/// The time that one kernel has taken.
struct KernelProfile {
  /// The source node that names the fused group, and the kind of kernel.
  std::string name;
  std::string kind;
  /// The type of the numbers that it multiplies, if it has multiply-adds.
  DType operands = DType::Float32;
  /// For an average run, counting every pass of a loop; zero where it is not known.
  int64_t multiply_adds = 0;
  /// Over all runs.
  double seconds = 0;
};

}  // namespace kiln

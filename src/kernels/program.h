#pragma once

#include <span>
#include <string>
#include <vector>

#include "loops/ir.h"
#include "plan/ir/plan.h"

namespace kiln::kernels {

struct TimedKernel {
  const plan::Kernel* kernel;
  /// For one call; zero where that is not known.
  double multiply_adds;
};

struct Program {
  /// Its entry is what the runtime calls.
  loops::Module module;
  /// What each thread needs.
  int64_t scratch_bytes = 0;
  bool uses_threads = false;
  /// By the number that the entry charges them under.
  std::vector<TimedKernel> timed;
};

/// Generates a function for each distinct kernel, and an entry that carries out a plan's steps. If
/// there are several plans, all for one target, a last parameter of the entry says which.
///
/// The weights are expected `weights_start` bytes into the module's data. The text for each way to
/// fail is appended to `messages`, and its status is its position there, from 1 on.
Program generate_program(std::span<const plan::Plan> plans, int64_t weights_start,
                         bool times_kernels, std::vector<std::string>& messages);

}  // namespace kiln::kernels

#pragma once

#include <vector>

#include "plan/ir/plan.h"

namespace kiln::plan {

/// A plan's steps in the order in which they are written, and when each buffer is needed.
struct Timeline {
  struct Moment {
    /// Null where a loop tests its condition, where it ends, and where the plan ends.
    Step* step;
    /// The start of the innermost loop around it, or -1.
    int loop_start;
  };

  struct Use {
    /// The moments that touch the buffer, ascending.
    std::vector<int> touches;
    /// When its content stops being needed: later than its last touch if a loop comes round again.
    int end = -1;

    int start() const { return touches.front(); }
  };

  explicit Timeline(Plan& plan);

  std::vector<Moment> moments;
  /// By buffer.
  std::vector<Use> uses;
};

/// Calls `edit` on every list of steps, the inner ones first.
void for_each_list(Steps& steps, FunctionRef<void(Steps&)> edit);

}  // namespace kiln::plan

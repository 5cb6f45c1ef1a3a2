#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Reorders kernels where that lowers the peak of memory. Of the branches that meet in a kernel,
/// the one that needs the most beyond its result runs first, and to its end. A kernel that frees as
/// much as it takes runs as soon as it can.
///
///     a = widen(x); b = widen(x); c = narrow(a); d = narrow(b); add(c, d)
///       =>  a = widen(x); c = narrow(a); b = widen(x); d = narrow(b); add(c, d)
///
/// Nothing moves across control flow, a check, a change of a dim or a write to state, and the
/// bodies of loops and branches stay as they are.
void order_steps(Plan& plan, const Options& options);

}  // namespace kiln::plan

#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Brings each kernel's views into the form that its algorithm states, with as few axes as they
/// allow, and chooses its tiles and whether it is worth the thread team.
void tile(Plan& plan, const Options& options);

}  // namespace kiln::plan

#pragma once

#include "plan/ir/plan.h"

namespace kiln::plan {

/// Lets steps work on a variable where it lies, in place of the copy that reading it makes:
///
///     copy state -> value
///     copy row -> value[i]        =>   copy row -> state[i]
///     copy value -> state
///
/// Leaves the copy if the variable changes while its old value is needed, or if the run could fail
/// between the first change and the write, which would then never happen.
void use_state_in_place(Plan& plan);

}  // namespace kiln::plan

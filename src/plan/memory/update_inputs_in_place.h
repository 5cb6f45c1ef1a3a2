#pragma once

#include "plan/ir/plan.h"

namespace kiln::plan {

/// Makes an output that is an input with some changes, such as a cache of keys, in its own memory:
///
///     copy input -> value
///     copy row -> value[i]      =>   copy input -> output, unless they are one
///     copy value -> output           copy row -> output[i]
///
/// If the input is not read once the changes have begun, the caller may give both the same memory,
/// and `Port::updated_input` says so.
void update_inputs_in_place(Plan& plan);

}  // namespace kiln::plan

#pragma once

#include "plan/ir/plan.h"

namespace kiln::plan {

/// Lets a loop append to a value that it carries, in time proportional to what it appends. Where
/// the next value comes from the last by copies to the start of one buffer after another, they all
/// become one buffer, which is extended:
///
///     copy carried -> joined[:n]              extend carried
///     copy row -> joined[n:]             =>   copy row -> carried[n:]
///     reserve carried
///     copy joined -> carried
///
/// The way may lead through branches, and then serves a value of fixed size too, which only some
/// iterations update. Leaves a loop that reads a value again after it has been copied.
void grow_in_place(Plan& plan);

}  // namespace kiln::plan

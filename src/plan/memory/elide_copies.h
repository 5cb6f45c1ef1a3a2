#pragma once

#include <optional>

#include "plan/ir/plan.h"
#include "plan/ir/timeline.h"
#include "plan/options.h"

namespace kiln::plan {

/// Removes copies between whole temporaries by making them one buffer, where no one can tell:
///
/// - a copy whose source is not needed afterwards, such as the one before an update;
/// - a copy to a loop's next iteration, if the old value is not read once the new one is begun,
///   other than each element for its successor.
///
/// Together these make a loop that writes one slice in each iteration work in place.
///
/// Where size is favoured, a kernel also writes over its `overwritable_operand`.
void elide_copies(Plan& plan, const Options& options);

/// A temporary that the kernel at a moment may write its result over: nothing needs it afterwards,
/// and each of its elements is read only for the result's element at the same place.
std::optional<int> overwritable_operand(const Plan& plan, const Timeline& timeline, int moment);

}  // namespace kiln::plan

#pragma once

#include <vector>

#include "plan/ir/timeline.h"

namespace kiln::plan {

/// The working memory that a buffer takes: its bound in the arena, an estimate if it has none, and
/// zero for weights, state, inputs and outputs.
int64_t working_bytes(const Buffer& buffer);

/// By moment, the working memory of all the buffers that are needed then.
std::vector<int64_t> live_bytes(const Plan& plan, const Timeline& timeline);

}  // namespace kiln::plan

#pragma once

#include <unordered_map>
#include <vector>

#include "plan/ir/plan.h"
#include "plan/schedule/fuse.h"

namespace kiln::plan {

/// Where values are best computed.
using Homes = std::unordered_map<Value, View, ValueHash>;

/// Gives every Concat and Pad among a region's groups a home, and, if `places_parts`, gives their
/// operands the matching part of it, so that they need no copy. Homes also pass up through Reshape
/// and Transpose. `homes` may already hold those of the graph's outputs. A region `is_nested`
/// unless it is the graph's body.
void find_homes(Plan& plan, const std::vector<Group>& groups, bool places_parts, bool is_nested,
                Homes& homes);

/// The part of `whole`, the result of a Concat or a Pad, that each tensor operand fills.
std::vector<View> parts_of(const Node& node, const View& whole);

}  // namespace kiln::plan

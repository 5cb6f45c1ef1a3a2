#pragma once

// Outputs that go to arrays of the caller.

#include "execute/destinations.h"
#include "kiln/info.h"
#include "kiln/named_arrays.h"

namespace kiln {

/// Points into `arrays`. Throws Error on a name that is no output's or is given twice, and on
/// arrays that overlap.
Destinations find_destinations(const std::vector<TensorInfo>& outputs, const NamedArrays& arrays);

/// Copies each result that is not there yet to its destination, which then takes its place. Throws
/// Error, before it copies any, if one differs from its destination in type or shape.
void deliver(std::vector<Array>& results, const Destinations& destinations,
             const std::vector<TensorInfo>& outputs);

}  // namespace kiln

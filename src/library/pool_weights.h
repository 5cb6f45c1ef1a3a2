#pragma once

#include <vector>

#include "library/contents.h"

namespace kiln {

/// Moves the weights of all plans to places in one pool, where equal ones lie once, and returns its
/// size. Those that a plan adds keep their order.
int64_t pool_weights(std::vector<Level>& levels);

}  // namespace kiln

#pragma once

#include "library/contents.h"

namespace kiln {

/// Moves the weights of all plans to places in one pool, where equal ones lie once, and sets its
/// size. Those that a plan adds keep their order. If the library `borrows`, the large ones become
/// its `lent_weights` instead.
void pool_weights(Contents& contents, bool borrows);

}  // namespace kiln

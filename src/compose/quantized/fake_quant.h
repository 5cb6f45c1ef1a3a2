#pragma once

#include "graph/builder.h"

namespace kiln {

/// Rounds Float32 `x` to the levels of a `bits`-bit integer that span `lowest` to `highest`, after
/// nudging that range so that zero is a level. The limits are Float32 and broadcast against `x`.
/// A `narrow` range leaves out the lowest level.
Value fake_quant(Builder& b, Value x, Value lowest, Value highest, int64_t bits, bool narrow);

}  // namespace kiln

#pragma once

// Moves between the spatial axes and the batch or the channels, for tensors laid out as
// [batch, space..., rest...]. All of these keep the operand's quantisation.

#include "graph/builder.h"

namespace kiln {

/// `block` is a constant vector with an entry for each spatial axis. `paddings` and `crops` are
/// integer tensors of shape [spatial axes, 2].
Value space_to_batch(Builder& b, Value x, Value block, Value paddings);
Value batch_to_space(Builder& b, Value x, Value block, Value crops);

/// For x[batch, height, width, channels].
Value space_to_depth(Builder& b, Value x, int64_t block);
Value depth_to_space(Builder& b, Value x, int64_t block);

}  // namespace kiln

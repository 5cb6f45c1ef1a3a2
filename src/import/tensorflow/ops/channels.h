#pragma once

// Arithmetic along the channel axis that a node's `data_format` names.

#include "import/tensorflow/file/source_node.h"

namespace kiln::tf {

/// A vector with an entry for each channel, shaped to broadcast against `x`.
Value per_channel(Builder& b, const SourceNode& node, Value vector, Value x);

/// Each has an entry for each channel. There may be no scale.
struct BatchStatistics {
  Value scale;
  Value offset;
  Value mean;
  Value variance;
};

/// x * factor + shift, whose vectors fold to constants and then into a convolution's weights.
Value batch_normalize(Builder& b, const SourceNode& node, Value x,
                      const BatchStatistics& statistics, float epsilon);

}  // namespace kiln::tf

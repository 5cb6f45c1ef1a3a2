#pragma once

#include <optional>

#include "emit/tflite/file/file.h"
#include "graph/graph.h"

namespace kiln::emit_tflite {

/// One TFLite op that computes a node from a value further back.
struct WholeActivation {
  Builtin code;
  Value input;
  OperatorOptions options;
  /// For PRELU.
  Value slopes;
};

/// Finds a Float32 activation function in the pieces that the importers spell it in.
///
///     min(max(x, 0), 6)                  =>  RELU6(x)
///     x * min(max(x + 3, 0), 6) / 6      =>  HARD_SWISH(x)
///
/// Likewise RELU, RELU_N1_TO_1, LEAKY_RELU, PRELU, ELU and GELU. Factors may come in any order.
std::optional<WholeActivation> recognize_activation(const Node& node);

/// Finds the FAKE_QUANT of 8 bits that training with quantisation leaves.
///
///     floor(clamp(x, lowest, highest) / step + 1 / 2) * step  =>  FAKE_QUANT(x)
std::optional<WholeActivation> recognize_fake_quant(const Node& node);

}  // namespace kiln::emit_tflite

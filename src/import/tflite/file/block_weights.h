#pragma once

// Constants with scales by block, and large ones of 2 or 4 bits. Each function throws Error if the
// records make no sense.

#include <optional>

#include "compose/quantized/narrow_matrix.h"
#include "import/tflite/file/model.h"

namespace kiln::tflite {

/// The Float32 numbers that a constant with blocks stands for.
Array dequantize_blocks(const Model& model, const Subgraph& subgraph, const Tensor& tensor);

/// Nothing unless the tensor is a matrix that can stay narrow, and is worth it.
std::optional<NarrowMatrix> read_narrow_matrix(const Model& model, const Subgraph& subgraph,
                                               const Tensor& tensor);

}  // namespace kiln::tflite

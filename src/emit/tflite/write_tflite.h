#pragma once

#include <string>
#include <vector>

#include "graph/signature_graph.h"

namespace kiln {

/// The bytes of a TFLite file of builtin ops that computes the graphs, which must hold no
/// ConvTranspose. Asserts are left out, since TFLite has no op for them.
///
/// Throws Error, naming the source node, for what TFLite cannot express.
std::string write_tflite(const std::vector<SignatureGraph>& signatures);

}  // namespace kiln

#pragma once

#include <string>

#include "kiln/model.h"

namespace kiln {

/// Writes the model to `path` as a float TFLite file of builtin ops. Dimensions that the options do
/// not fix stay open. Throws Error, naming the source node, for what TFLite cannot express, and
/// then writes nothing.
void convert(const Model& model, const std::string& path);

}  // namespace kiln

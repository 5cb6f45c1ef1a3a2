#pragma once

#include <string>
#include <vector>

#include "kiln/model.h"

namespace kiln {

struct ConvertReport {
  /// Remarks for the user, such as that the model's asserts were left out.
  std::vector<std::string> notes;
};

/// Writes the model to `path` as a float TFLite file of builtin ops. Dimensions that the options do
/// not fix stay open. Throws Error, naming the source node, for what TFLite cannot express, and
/// then writes nothing.
ConvertReport convert(const Model& model, const std::string& path);

}  // namespace kiln

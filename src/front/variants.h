#pragma once

// Ways to come by a Model other than from a path. All throw Error as its constructor does.

#include <string>
#include <vector>

#include "kiln/model.h"
#include "support/system/file.h"

namespace kiln {

/// Opens a model that is one file: a TFLite file or a GraphDef.
Model model_from_bytes(Bytes content, Options options);

/// The same model with other outputs.
Model with_outputs(const Model& model, std::vector<std::string> outputs);

/// The same TFLite model with inputs that take any shape, whatever the file declares.
Model resizable(const Model& model);

/// The bytes of the model's first file, which keep the model alive.
Bytes first_file(const Model& model);

}  // namespace kiln

#pragma once

#include <string>

#include "emit/tflite/file/file.h"
#include "kiln/model.h"

namespace kiln::quantizer {

/// A file's first signature as a model, with the limits and the threads of `like`. Its code is
/// never cached, and its random ops repeat.
Model model_of_file(const emit_tflite::File& file, const Model& like, bool exact = false);

}  // namespace kiln::quantizer

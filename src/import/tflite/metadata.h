#pragma once

#include "kiln/info.h"
#include "support/system/file.h"

namespace kiln::tflite {

/// For a model that opens. Empty if it has no metadata, or metadata that cannot be read.
ModelMetadata read_metadata(const Bytes& bytes);

}  // namespace kiln::tflite

#pragma once

#include <string>

#include "emit/tflite/file/file.h"

namespace kiln::emit_tflite {

/// The bytes of the file, without the constants that no tensor refers to. Throws Error if it is too
/// large for the format.
std::string serialize(const File& file);

}  // namespace kiln::emit_tflite

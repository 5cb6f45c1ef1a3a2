#pragma once

#include <string>
#include <string_view>

namespace kiln::emit_tflite {

/// Appends the zip archive that ends `original`, if there is one. Metadata tools keep labels and
/// vocabularies there. Throws Error if it is damaged.
void append_packed_files(std::string_view original, std::string& file);

}  // namespace kiln::emit_tflite

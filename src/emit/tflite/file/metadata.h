#pragma once

#include <map>
#include <string_view>

#include "emit/tflite/file/file.h"
#include "emit/tflite/write_tflite.h"

namespace kiln::emit_tflite {

/// Gives `file` the metadata of the verified TFLite file that it is converted from, less the
/// entries about how that one was built. `origins` has those of its subgraphs, by their indices.
/// What describes an input or an output stays with that tensor. Throws Error if it is damaged.
void copy_metadata(std::string_view original, const std::map<int, TfliteOrigin>& origins,
                   File& file);

}  // namespace kiln::emit_tflite

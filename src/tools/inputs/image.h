#pragma once

#include <string>
#include <string_view>

#include "kiln/array.h"
#include "kiln/info.h"
#include "tools/inputs/input_files.h"

namespace kiln {

/// Decodes an image, turns it upright and fits it to `input`: its channels, its layout, its size
/// (by antialiased bilinear resizing) and its type. `path` stands for the file in messages. The
/// metadata's normalisation applies unless `given` says anything.
///
/// Normalised pixels for a quantised input come back as floats, which a session quantises. With no
/// normalisation, 0 to 255 spans the whole range of an 8-bit input.
Array image_to_input(std::string_view bytes, const std::string& path, const TensorInfo& input,
                     const TensorMetadata& metadata, const PixelOptions& given, TakeNote note);

}  // namespace kiln

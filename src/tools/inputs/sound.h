#pragma once

#include <string>
#include <string_view>

#include "kiln/array.h"
#include "kiln/info.h"
#include "tools/inputs/input_files.h"

namespace kiln {

/// Decodes a sound and lays it out as `input` has it. It is never cut, padded, mixed or resampled,
/// since no way of doing those suits every model. `path` stands for the file in messages.
///
/// An int16 input without a scale gets 16-bit samples. Others get -1 to 1, as floats if they are
/// quantised, which a session then does.
Array sound_to_input(std::string_view bytes, const std::string& path, const TensorInfo& input,
                     const TensorMetadata& metadata, TakeNote note);

}  // namespace kiln

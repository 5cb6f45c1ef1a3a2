#pragma once

#include <functional>
#include <string>

#include "kiln/quantize.h"
#include "tools/inputs/input_files.h"

namespace kiln {

/// The samples of a .npz or .npy file, along its first axis, or those of a folder and the folders
/// in it, a file each and in the order of their names. Each is read when it is asked for.
Samples read_samples(const std::string& path, const Model& model, PixelOptions pixels,
                     std::function<void(std::string_view)> note);

}  // namespace kiln

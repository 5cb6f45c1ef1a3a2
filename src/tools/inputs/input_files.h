#pragma once

// The files that people have of a model's inputs and of its classes.

#include <string>
#include <string_view>
#include <vector>

#include "kiln/model.h"
#include "support/function_ref.h"

namespace kiln {

/// How an image's pixels become numbers.
struct PixelOptions {
  /// A pixel becomes (value - mean) / deviation. Each has no entry, one, or one for each channel.
  std::vector<float> mean;
  std::vector<float> deviation;
  /// Each value goes into the input as it is stored.
  bool raw = false;
};

/// Takes a remark on something that had to be assumed.
using TakeNote = FunctionRef<void(std::string_view)>;

/// Reads an array, an image or a sound, whichever the file holds, for one of the model's inputs.
Array read_input(const std::string& path, const TensorInfo& input, const Model& model,
                 const PixelOptions& pixels, TakeNote note);

/// Reads a file with one label on each line.
std::vector<std::string> read_labels(const std::string& path);

/// What the metadata of the model's inputs, or of its outputs, says about one. It may be nothing.
TensorMetadata metadata_of(const TensorInfo& tensor, const std::vector<TensorMetadata>& side,
                           const ModelInfo& info);

}  // namespace kiln

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "emit/tflite/file/file.h"
#include "kiln/model.h"

namespace kiln {

struct Converted {
  /// Its first signature is the model's own.
  emit_tflite::File file;
  /// For `write_tflite`. It lasts as long as the model.
  std::string_view original;
  std::vector<std::string> notes;
};

/// All that `convert` does before it writes. `is_for_integers` is as in TfliteContents.
Converted to_tflite(const Model& model, bool is_for_integers = false);

}  // namespace kiln

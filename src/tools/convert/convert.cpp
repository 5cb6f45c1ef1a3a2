#include "kiln/convert.h"

#include "emit/tflite/write_tflite.h"
#include "model/loaded_model.h"
#include "support/system/file.h"
#include "tools/convert/to_tflite.h"

namespace kiln {

ConvertReport convert(const Model& model, const std::string& path) {
  loaded(model).require_not_overwritten_by(path);
  Converted converted = to_tflite(model);
  write_file(path, write_tflite(converted.file, converted.original));
  return {std::move(converted.notes)};
}

}  // namespace kiln

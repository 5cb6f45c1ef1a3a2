#include "import/open/formats.h"

#include <filesystem>
#include <utility>

#include "import/common/foreign_files.h"
#include "import/tensorflow/tensorflow_source.h"
#include "import/tflite/metadata.h"
#include "import/tflite/tflite_source.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/system/paths.h"

namespace kiln {
namespace {

constexpr size_t kBytesThatTellAFormat = 8;

void check_size(const std::string& name, uint64_t bytes) {
  if (std::cmp_greater(bytes, current_limits().model_bytes)) {
    fail_past(&Limits::model_bytes, fmt::format("the file '{}'", name));
  }
}

}  // namespace

std::unique_ptr<Source> open_model(const std::string& path) {
  if (is_folder(path)) {
    return tf::open_model(path);
  }
  refuse_checkpoint_prefix(path);
  const auto check = [&](uint64_t size) { check_size(path, size); };
  // A TensorFlow file may have a checkpoint beside it, whereas a pipe cannot be read twice.
  if (!is_regular_file(path) || tflite::is_tflite(read_start(path, kBytesThatTellAFormat))) {
    return open_model(read_file(path, check), path);
  }
  std::error_code error;
  if (const uint64_t size = std::filesystem::file_size(path, error); !error) {
    check(size);
  }
  return tf::open_model(path);
}

std::unique_ptr<Source> open_model(Bytes content, const std::string& name) {
  check_size(name, content.view.size());
  if (tflite::is_tflite(content.view)) {
    return tflite::open_source(std::move(content), name);
  }
  return tf::open_model(std::move(content), name);
}

ModelMetadata read_metadata(const Source& source) {
  const std::vector<std::string_view> files = source.content();
  if (files.empty() || !tflite::is_tflite(files.front())) {
    return {};
  }
  return tflite::read_metadata({.view = files.front()});
}

std::vector<std::string> supported_tensorflow_ops() {
  return tf::supported_ops();
}

std::vector<std::string> supported_tflite_ops() {
  return tflite::supported_ops();
}

}  // namespace kiln

#include "driver/formats.h"

#include "driver/foreign_files.h"
#include "import/tensorflow/tensorflow_source.h"
#include "import/tflite/tflite_source.h"
#include "support/paths.h"

namespace kiln {

std::unique_ptr<Source> open_model(const std::string& path) {
  if (is_folder(path)) {
    return tf::open_model(path);
  }
  refuse_checkpoint_prefix(path);
  Bytes bytes = read_file(path);
  // A TensorFlow file may have a checkpoint beside it, whereas a pipe cannot be read again.
  if (tflite::is_tflite(bytes.view) || !is_regular_file(path)) {
    return open_model(std::move(bytes), path);
  }
  refuse_foreign_file(path, bytes.view);
  return tf::open_model(path);
}

std::unique_ptr<Source> open_model(Bytes content, const std::string& name) {
  if (tflite::is_tflite(content.view)) {
    return tflite::open_source(std::move(content), name);
  }
  refuse_foreign_file(name, content.view);
  return tf::open_model(std::move(content), name);
}

ModelMetadata read_metadata(const Source& source) {
  const std::vector<std::string_view> files = source.content();
  if (files.empty() || !tflite::is_tflite(files.front())) {
    return {};
  }
  tflite::Metadata metadata = tflite::read_metadata({.view = files.front()});
  return {std::move(metadata.mean), std::move(metadata.deviation), std::move(metadata.labels)};
}

std::vector<std::string> supported_tensorflow_ops() {
  return tf::supported_ops();
}

std::vector<std::string> supported_tflite_ops() {
  return tflite::supported_ops();
}

}  // namespace kiln

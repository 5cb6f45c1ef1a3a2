#include "import/open/formats.h"

#include <algorithm>
#include <array>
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

/// A kind of model file. Its functions may assume that it has recognised the file.
struct Format {
  /// From the first `kBytesThatTellAFormat` bytes.
  bool (*recognizes)(std::string_view start);
  std::unique_ptr<Source> (*open_bytes)(Bytes content, const std::string& name);
  /// Only for a format whose models may have several files.
  std::unique_ptr<Source> (*open_path)(const std::string& path) = nullptr;
  ModelMetadata (*read_metadata)(const Bytes& content) = nullptr;
};

constexpr size_t kBytesThatTellAFormat = 8;

constexpr auto kFormats = std::to_array<Format>({
    {.recognizes = tflite::is_tflite,
     .open_bytes =
         [](Bytes content, const std::string& name) {
           return tflite::open_source(std::move(content), name);
         },
     .read_metadata = [](const Bytes& content) { return tflite::read_metadata(content); }},
    // TensorFlow's files have no magic number, so they come last, and take the folders too.
    {.recognizes = [](std::string_view) { return true; },
     .open_bytes = tf::open_model,
     .open_path = tf::open_model},
});

const Format& format_of(std::string_view start) {
  return *std::ranges::find_if(kFormats, [&](const Format& row) { return row.recognizes(start); });
}

void check_size(const std::string& name, uint64_t bytes) {
  if (std::cmp_greater(bytes, current_limits().model_bytes)) {
    fail_past(&Limits::model_bytes, fmt::format("the file '{}'", name));
  }
}

}  // namespace

std::unique_ptr<Source> open_model(const std::string& path) {
  if (is_folder(path)) {
    return kFormats.back().open_path(path);
  }
  refuse_checkpoint_prefix(path);
  const auto check = [&](uint64_t size) { check_size(path, size); };
  // A pipe cannot be read twice.
  const auto open_path = is_regular_file(path)
                             ? format_of(read_start(path, kBytesThatTellAFormat)).open_path
                             : nullptr;
  if (open_path == nullptr) {
    return open_model(read_file(path, check), path);
  }
  std::error_code error;
  if (const uint64_t size = std::filesystem::file_size(path, error); !error) {
    check(size);
  }
  return open_path(path);
}

std::unique_ptr<Source> open_model(Bytes content, const std::string& name) {
  check_size(name, content.view.size());
  const Format& format = format_of(content.view);
  return format.open_bytes(std::move(content), name);
}

ModelMetadata read_metadata(const Source& source) {
  const std::vector<std::string_view> files = source.content();
  const auto read = files.empty() ? nullptr : format_of(files.front()).read_metadata;
  return read != nullptr ? read({.view = files.front()}) : ModelMetadata();
}

std::vector<std::string> supported_tensorflow_ops() {
  return tf::supported_ops();
}

std::vector<std::string> supported_tflite_ops() {
  return tflite::supported_ops();
}

}  // namespace kiln

#include "tools/inputs/input_files.h"

#include <algorithm>

#include "import/common/foreign_files.h"
#include "media/image.h"
#include "media/sound.h"
#include "support/error.h"
#include "support/failed_download.h"
#include "support/integers.h"
#include "support/labels.h"
#include "support/npy.h"
#include "support/strings.h"
#include "tools/inputs/image.h"
#include "tools/inputs/sound.h"

namespace kiln {

Array read_input(const std::string& path, const TensorInfo& input, const Model& model,
                 const PixelOptions& pixels, TakeNote note) {
  const Bytes bytes = read_tensor_file(path);
  if (is_npy(bytes.view)) {
    return decode_npy(bytes, fmt::format("'{}'", path));
  }
  if (input.dtype == DType::String) {
    std::vector<int64_t> shape = input.shape.value_or(std::vector<int64_t>());
    std::ranges::replace(shape, -1, 1);
    if (element_count(shape) != 1) {
      fail(
          "'{}' is one string, but the input '{}' is {}\nhint: give several with --inputs "
          "FILE.json",
          path, input.name, input.type_string());
    }
    return string_scalar(bytes.view).reshaped(shape);
  }
  const auto metadata = [&] { return metadata_of(input, model.metadata().inputs, model.info()); };
  if (media::is_image(bytes.view)) {
    return image_to_input(bytes.view, path, input, metadata(), pixels, note);
  }
  if (media::is_sound(bytes.view)) {
    return sound_to_input(bytes.view, path, input, metadata(), note);
  }
  refuse_failed_download(path, bytes.view);
  if (bytes.view.starts_with("PK")) {
    fail(
        "'{}' is an archive; expected one array, image or sound\n"
        "hint: give a .npz file with --inputs",
        path);
  }
  fail(
      "'{}' is {}; expected a .npy file, a PNG, JPEG, WebP or BMP image, or a WAV, AIFF, FLAC or "
      "Ogg sound",
      path, describe_file(path, bytes.view));
}

std::vector<std::string> read_labels(const std::string& path) {
  const Bytes bytes = read_file(path);
  const std::string_view text = bytes.view;
  refuse_failed_download(path, text);
  if (text.find('\0') != std::string_view::npos) {
    fail("'{}' is binary or UTF-16; expected UTF-8 text with one label on each line", path);
  }
  std::vector<std::string> labels = split_labels(text);
  if (labels.empty()) {
    fail("'{}' is empty; expected one label on each line", path);
  }
  return labels;
}

TensorMetadata metadata_of(const TensorInfo& tensor, const std::vector<TensorMetadata>& side,
                           const ModelInfo& info) {
  const auto found = std::ranges::find_if(side, [&](const TensorMetadata& each) {
    return each.signature == info.signature && std::ranges::count(each.names, tensor.name) > 0;
  });
  return found != side.end() ? *found : TensorMetadata();
}

}  // namespace kiln

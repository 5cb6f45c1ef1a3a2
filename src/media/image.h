#pragma once

#include <string>
#include <string_view>

#include "kiln/array.h"

namespace kiln::media {

struct ImageRequest {
  /// 1 for grey, 3 for RGB or 4 for RGBA. Without alpha, a pixel has the colour that it stores.
  int channels = 3;
  /// Whether a file of 16 bits keeps them all, instead of the upper 8.
  bool keeps_depth = false;
};

struct Image {
  /// UInt8 or UInt16 [height, width, channels], in the order in which the file stores them.
  Array pixels;
  /// The file's EXIF block, if it has one.
  std::string exif;
};

/// Whether the bytes start as a PNG, JPEG, WebP or BMP file does.
bool is_image(std::string_view bytes);

/// Decodes a file that `is_image`. Colour profiles are not applied, as in TensorFlow. Throws an
/// Error that says what is wrong with the file, but not which one it is.
Image decode_image(std::string_view bytes, const ImageRequest& request);

}  // namespace kiln::media

#pragma once

// The decoders behind `decode_image`. Each makes its array before it decodes, so that a size past
// the limit is refused at once.

#include <string_view>

#include "media/image.h"

namespace kiln::media {

Image decode_bmp(std::string_view bytes, const ImageRequest& request);
/// As TensorFlow's DecodeJpeg does by default, with the fast transform and smooth upsampling.
Image decode_jpeg(std::string_view bytes, const ImageRequest& request);
/// As TensorFlow's DecodePng does, except that a palette always stands for its colours.
Image decode_png(std::string_view bytes, const ImageRequest& request);
Image decode_webp(std::string_view bytes, const ImageRequest& request);

/// UInt8 RGBA pixels with this many channels. Grey is the luma of ITU-R BT.601.
Array from_rgba(const Array& rgba, int channels);

}  // namespace kiln::media

#include "media/image.h"

#include <algorithm>
#include <array>

#include "media/image_formats.h"
#include "support/error.h"

namespace kiln::media {
namespace {

struct Format {
  size_t offset;
  std::string_view mark;
  Image (*decode)(std::string_view, const ImageRequest&);
};

constexpr std::array<Format, 4> kFormats = {{
    {0, "\x89PNG", decode_png},
    {0, "\xff\xd8", decode_jpeg},
    {0, "BM", decode_bmp},
    {8, "WEBP", decode_webp},
}};

const Format* find_format(std::string_view bytes) {
  const auto* format = std::ranges::find_if(kFormats, [&](const Format& each) {
    return bytes.substr(std::min(each.offset, bytes.size())).starts_with(each.mark);
  });
  return format != kFormats.end() ? format : nullptr;
}

}  // namespace

bool is_image(std::string_view bytes) {
  return find_format(bytes) != nullptr;
}

Image decode_image(std::string_view bytes, const ImageRequest& request) {
  const Format* format = find_format(bytes);
  expect(format != nullptr, "the bytes are an image");
  return format->decode(bytes, request);
}

Array from_rgba(const Array& rgba, int channels) {
  if (channels == 4) {
    return rgba;
  }
  Array result(DType::UInt8, {rgba.shape()[0], rgba.shape()[1], channels});
  const uint8_t* from = rgba.values<uint8_t>().data();
  const std::span<uint8_t> to = result.values<uint8_t>();
  for (size_t i = 0; i < to.size(); i += channels, from += 4) {
    if (channels == 1) {
      to[i] = ((299 * from[0]) + (587 * from[1]) + (114 * from[2]) + 500) / 1000;
    } else {
      std::copy_n(from, 3, &to[i]);
    }
  }
  return result;
}

}  // namespace kiln::media

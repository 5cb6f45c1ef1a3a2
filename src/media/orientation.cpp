#include "media/orientation.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

namespace kiln::media {
namespace {

/// How to walk the stored pixels to meet them in the order in which they are shown.
struct Walk {
  bool down_columns = false;
  bool from_bottom = false;
  bool from_right = false;
};

/// For the orientations 2 to 8.
constexpr std::array<Walk, 7> kWalks = {{
    {.from_right = true},
    {.from_bottom = true, .from_right = true},
    {.from_bottom = true},
    {.down_columns = true},
    {.down_columns = true, .from_bottom = true},
    {.down_columns = true, .from_bottom = true, .from_right = true},
    {.down_columns = true, .from_right = true},
}};

/// 0 if the block has none.
int64_t read_orientation(std::string block) {
  // libexif wants the mark that only JPEG is sure to have.
  if (constexpr std::string_view kMark("Exif\0\0", 6); !block.starts_with(kMark)) {
    block.insert(0, kMark);
  }
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(),
                                                                   &exif_data_unref);
  if (!data) {
    throw std::bad_alloc();
  }
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(block.data()),
                      block.size());
  // Loading has also converted a tag of the wrong type.
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort)) {
    return 0;
  }
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

}  // namespace

Array turn_upright(const Image& image) {
  const int64_t index = read_orientation(image.exif) - 2;
  if (index < 0 || index >= std::ssize(kWalks)) {
    return image.pixels;
  }
  const Walk walk = kWalks[index];
  std::vector<int64_t> shape = image.pixels.shape();
  const int64_t pixel_bytes = shape[2] * size_of(image.pixels.dtype());
  std::array<int64_t, 2> steps = {shape[1] * pixel_bytes, pixel_bytes};
  const std::byte* first = image.pixels.data();
  for (const int axis : {0, 1}) {
    if (axis == 0 ? walk.from_bottom : walk.from_right) {
      first += (shape[axis] - 1) * steps[axis];
      steps[axis] = -steps[axis];
    }
  }
  if (walk.down_columns) {
    std::swap(shape[0], shape[1]);
    std::swap(steps[0], steps[1]);
  }
  Array result(image.pixels.dtype(), shape);
  std::byte* next = result.data();
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (int64_t column = 0; column < shape[1]; ++column) {
      next = std::copy_n(first + ((row * steps[0]) + (column * steps[1])), pixel_bytes, next);
    }
  }
  return result;
}

}  // namespace kiln::media

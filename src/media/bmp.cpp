#include <stb/stb_image.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <memory>

#include "media/image_formats.h"
#include "support/error.h"

namespace kiln::media {
namespace {

/// stb would fill in the rest of such a file with black.
bool is_truncated(std::string_view bytes) {
  constexpr size_t kHeaderSize = 30;
  if (bytes.size() < kHeaderSize) {
    return true;
  }
  const auto field = [&](size_t offset, size_t size) {
    int32_t value = 0;
    bytes.copy(reinterpret_cast<char*>(&value), size, offset);
    return std::abs(static_cast<double>(value));
  };
  // The oldest kind of header has 16-bit extents.
  const bool is_old = field(14, 4) == 12;
  const double row_bits = is_old ? field(18, 2) * field(24, 2) : field(18, 4) * field(28, 2);
  const double rows = is_old ? field(20, 2) : field(22, 4);
  // Each row starts at a multiple of four bytes.
  const double needed = ((rows - 1) * 4 * std::ceil(row_bits / 32)) + (row_bits / 8);
  const bool is_compressed = !is_old && (field(30, 1) == 1 || field(30, 1) == 2);
  return !is_compressed && field(10, 4) + needed > static_cast<double>(bytes.size());
}

[[noreturn]] void refuse() {
  const char* reason = stbi_failure_reason();
  fail("it is damaged or of an unusual kind ({})", reason != nullptr ? reason : "no pixels");
}

}  // namespace

Image decode_bmp(std::string_view bytes, const ImageRequest& request) {
  if (is_truncated(bytes)) {
    fail("it is truncated");
  }
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto size = static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX));
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(data, size, &width, &height, nullptr) == 0) {
    refuse();
  }
  // A negative height says that the top row comes first.
  Array pixels(DType::UInt8, {std::abs(int64_t{height}), width, request.channels});
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> decoded(
      stbi_load_from_memory(data, size, &width, &height, nullptr, request.channels),
      &stbi_image_free);
  if (!decoded || pixels.size() == 0) {
    refuse();
  }
  std::copy_n(decoded.get(), pixels.size(), pixels.values<uint8_t>().begin());
  return {pixels};
}

}  // namespace kiln::media

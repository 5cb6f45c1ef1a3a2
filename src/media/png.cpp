#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <new>

#include "media/image_formats.h"
#include "support/error.h"
#include "support/function_ref.h"

namespace kiln::media {
namespace {

/// libpng only warns of these, and goes on with other pixels than were meant.
constexpr std::array<std::string_view, 4> kGraveWarnings = {"IDAT: incorrect data check",
                                                            "IDAT: ADLER32 checksum mismatch",
                                                            "eXIf: CRC error", "tRNS: CRC error"};

class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : png(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, leave, warn)),
        info(png_create_info_struct(png)),
        rest_(bytes) {
    if (info == nullptr) {
      png_destroy_read_struct(&png, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png, this, take);
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  /// Turns libpng's failure into an Error. It jumps out of `steps`, which must own nothing.
  void call(FunctionRef<void()> steps) {
    if (setjmp(png_jmpbuf(png)) != 0) {
      fail("it is truncated or damaged ({})", message_.data());
    }
    steps();
  }

  png_structp png;
  png_infop info;

 private:
  [[noreturn]] static void leave(png_structp png, png_const_charp message) {
    auto& kept = static_cast<Reader*>(png_get_error_ptr(png))->message_;
    std::string_view(message).copy(kept.data(), kept.size() - 1);
    png_longjmp(png, 1);
  }

  static void warn(png_structp png, png_const_charp message) {
    if (std::ranges::count(kGraveWarnings, message) > 0) {
      leave(png, message);
    }
  }

  static void take(png_structp png, png_bytep target, size_t count) {
    std::string_view& rest = static_cast<Reader*>(png_get_io_ptr(png))->rest_;
    if (rest.size() < count) {
      leave(png, "the file ends early");
    }
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(target), count));
  }

  std::string_view rest_;
  std::array<char, 256> message_{};
};

/// Each of these does nothing to a file that already has the form.
void choose_form(png_structp png, const ImageRequest& request) {
  png_set_expand(png);
  if (request.keeps_depth) {
    png_set_swap(png);
  } else {
    png_set_strip_16(png);
  }
  if (request.channels == 4) {
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
  } else {
    png_set_strip_alpha(png);
  }
}

}  // namespace

Image decode_png(std::string_view bytes, const ImageRequest& request) {
  Reader reader(bytes);
  png_structp png = reader.png;
  png_infop info = reader.info;
  int passes = 0;
  reader.call([&] {
    png_read_info(png, info);
    choose_form(png, request);
    const bool has_color = (png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR) != 0;
    if (has_color && request.channels == 1) {
      png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
    } else if (!has_color && request.channels > 1) {
      png_set_gray_to_rgb(png);
    }
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });

  const int64_t height = png_get_image_height(png, info);
  Image image{Array(png_get_bit_depth(png, info) == 16 ? DType::UInt16 : DType::UInt8,
                    {height, png_get_image_width(png, info), request.channels})};
  const size_t row_bytes = png_get_rowbytes(png, info);
  expect(row_bytes * height == image.pixels.byte_size(), "libpng's rows have the chosen form");
  auto* rows = reinterpret_cast<png_bytep>(image.pixels.data());
  reader.call([&] {
    for (int64_t row = 0; row < passes * height; ++row) {
      png_read_row(png, rows + (row % height * row_bytes), nullptr);
    }
    png_read_end(png, info);
  });

  png_uint_32 exif_size = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(png, info, &exif_size, &exif) != 0) {
    image.exif.assign(reinterpret_cast<const char*>(exif), exif_size);
  }
  return image;
}

}  // namespace kiln::media

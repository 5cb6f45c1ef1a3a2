#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

// These need <cstdio>, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "media/image_formats.h"
#include "support/error.h"
#include "support/function_ref.h"

namespace kiln::media {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
/// Encoders write about ten. Each is a pass over the whole image, and may take only a few bytes.
constexpr int kMostScans = 500;
/// Cameras write files that draw these. After any other warning, libjpeg makes pixels up.
constexpr std::array kHarmlessWarnings = {JWRN_ADOBE_XFORM, JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR,
                                          JWRN_NOT_SEQUENTIAL};

class Decompressor {
 public:
  Decompressor() {
    state.err = jpeg_std_error(&errors_);
    state.client_data = this;
    errors_.error_exit = leave;
    errors_.emit_message = [](j_common_ptr common, int level) {
      if (level < 0 && std::ranges::count(kHarmlessWarnings, common->err->msg_code) == 0) {
        leave(common);
      }
    };
    progress_.progress_monitor = [](j_common_ptr common) {
      if (static_cast<Decompressor*>(common->client_data)->has_too_many_scans()) {
        leave(common);
      }
    };
    call([&] { jpeg_create_decompress(&state); });
    state.progress = &progress_;
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&state); }

  /// Turns libjpeg's failure into an Error. It jumps out of `steps`, which must own nothing.
  void call(FunctionRef<void()> steps) {
    if (setjmp(exit_) == 0) {
      steps();
      return;
    }
    if (has_too_many_scans()) {
      fail("it has more than {} scans", kMostScans);
    }
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&state), message.data());
    fail("it is truncated, damaged or of an unusual kind ({})", message.data());
  }

  jpeg_decompress_struct state{};

 private:
  [[noreturn]] static void leave(j_common_ptr common) {
    std::longjmp(static_cast<Decompressor*>(common->client_data)->exit_, 1);
  }

  bool has_too_many_scans() const { return state.input_scan_number > kMostScans; }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf exit_{};
};

/// XMP shares the marker, and may come first.
std::string find_exif(const jpeg_decompress_struct& state) {
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with("Exif")) {
      return std::string(data);
    }
  }
  return {};
}

/// Adobe's programs store the light that an ink leaves, and others the ink.
void inks_to_rgba(std::span<uint8_t> values, bool stores_light) {
  const auto light = [&](size_t i) { return stores_light ? values[i] : 255 - values[i]; };
  for (size_t pixel = 0; pixel < values.size(); pixel += 4) {
    for (size_t i = pixel; i < pixel + 3; ++i) {
      values[i] = light(i) * light(pixel + 3) / 255;
    }
    values[pixel + 3] = 255;
  }
}

J_COLOR_SPACE color_space_of(int channels) {
  if (channels == 1) {
    return JCS_GRAYSCALE;
  }
  return channels == 3 ? JCS_RGB : JCS_EXT_RGBA;
}

}  // namespace

Image decode_jpeg(std::string_view bytes, const ImageRequest& request) {
  Decompressor decompressor;
  jpeg_decompress_struct& state = decompressor.state;
  decompressor.call([&] {
    jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&state, kExifMarker, 0xffff);
    jpeg_read_header(&state, TRUE);
  });
  const bool has_inks = state.out_color_space == JCS_CMYK;
  const int64_t channels = has_inks ? 4 : request.channels;
  state.out_color_space = has_inks ? JCS_CMYK : color_space_of(request.channels);
  state.dct_method = JDCT_IFAST;

  Image image{Array(DType::UInt8, {state.image_height, state.image_width, channels}),
              find_exif(state)};
  const std::span<uint8_t> values = image.pixels.values<uint8_t>();
  decompressor.call([&] {
    jpeg_start_decompress(&state);
    while (state.output_scanline < state.output_height) {
      JSAMPROW row = &values[channels * state.output_width * state.output_scanline];
      jpeg_read_scanlines(&state, &row, 1);
    }
    jpeg_finish_decompress(&state);
  });
  if (has_inks) {
    inks_to_rgba(values, state.saw_Adobe_marker != 0);
    image.pixels = from_rgba(image.pixels, request.channels);
  }
  return image;
}

}  // namespace kiln::media

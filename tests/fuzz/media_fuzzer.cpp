// An image or a sound.

#include "fuzzing.h"
#include "media/image.h"
#include "media/orientation.h"
#include "media/sound.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln::fuzzing;
  using namespace kiln::media;
  return read_or_refuse([&] {
    const std::string_view content = as_text(data, size);
    if (is_image(content)) {
      for (const int channels : {1, 3, 4}) {
        turn_upright(decode_image(content, {.channels = channels, .keeps_depth = size % 2 == 0}));
      }
    } else if (is_sound(content)) {
      decode_sound(content);
    }
  });
}

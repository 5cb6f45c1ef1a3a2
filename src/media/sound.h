#pragma once

#include <cstdint>
#include <string_view>

#include "kiln/array.h"

namespace kiln::media {

struct Sound {
  /// Float32[length, channels], where the range of stored integers spans -1 to 1.
  Array samples;
  int64_t sample_rate = 0;
};

/// Whether the bytes start as a WAV, AIFF, FLAC or Ogg file does. MP3 is left out because
/// libsndfile guesses the length of one that does not state it, and stops there.
bool is_sound(std::string_view bytes);

/// Throws an Error that says what is wrong with the file, but not which one it is.
Sound decode_sound(std::string_view bytes);

}  // namespace kiln::media

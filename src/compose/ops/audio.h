#pragma once

// The front end of TensorFlow's speech models.

#include "graph/builder.h"

namespace kiln {

/// Float32 samples[length, channels] -> [channels, frames, frequencies]: the magnitudes of each
/// frame under a periodic Hann window, padded to a power of two.
Value audio_spectrogram(Builder& b, Value samples, int64_t window_size, int64_t stride,
                        bool squared);

struct MfccOptions {
  double sample_rate = 0;
  double lower_frequency = 20;
  double upper_frequency = 4000;
  int64_t bands = 40;
  int64_t coefficients = 13;
};

/// Squared magnitudes [channels, frames, frequencies] -> mel-frequency cepstral coefficients
/// [channels, frames, coefficients].
Value mfcc(Builder& b, Value spectrogram, const MfccOptions& options);

}  // namespace kiln

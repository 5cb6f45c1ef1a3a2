// Spectra, and the audio ops that TFLite registers as custom ops.

#include <cmath>

#include "compose/ops/audio.h"
#include "compose/ops/fft.h"
#include "import/tflite/file/custom_options.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

Value import_rfft_2d(Builder& b, const SourceOp& source) {
  const Value lengths = b.require_shape(source.input(1), {2}, "the transform's length");
  return real_fft(b, source.input(0), b.require_integers(lengths, "the transform's length"));
}

Value import_spectrogram(Builder& b, const SourceOp& source) {
  const std::string_view options = source.custom_options();
  return audio_spectrogram(b, source.input(0, 2), custom_count(options, "window_size"),
                           custom_count(options, "stride"),
                           custom_number(options, "magnitude_squared", 0) != 0);
}

/// TFLite reads the frequency limits as whole numbers.
Value import_mfcc(Builder& b, const SourceOp& source) {
  const std::string_view options = source.custom_options();
  return mfcc(b, source.input(0, 3),
              {.sample_rate = static_cast<double>(b.require_integer(source.input(1), "the rate")),
               .lower_frequency = std::trunc(custom_number(options, "lower_frequency_limit")),
               .upper_frequency = std::trunc(custom_number(options, "upper_frequency_limit")),
               .bands = custom_count(options, "filterbank_channel_count"),
               .coefficients = custom_count(options, "dct_coefficient_count")});
}

}  // namespace

OpRows signal_ops() {
  return {{"RFFT2D", import_rfft_2d}};
}

OpRows custom_signal_ops() {
  return {{"AudioSpectrogram", import_spectrogram}, {"Mfcc", import_mfcc}};
}

}  // namespace kiln::tflite

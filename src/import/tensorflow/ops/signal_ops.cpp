#include "compose/ops/audio.h"
#include "compose/ops/fft.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

template <int axes, bool inverse>
Value complex_transform(Builder& b, const SourceNode& node) {
  return fft(b, node.input(0), axes, inverse);
}

template <int axes, auto transform>
Value real_transform(Builder& b, const SourceNode& node) {
  const Value lengths = b.require_shape(node.input(1), {axes}, "fft_length");
  return transform(b, node.input(0), b.require_integers(lengths, "fft_length"));
}

Value spectrogram(Builder& b, const SourceNode& node) {
  return audio_spectrogram(b, node.input(0), node.integer("window_size"), node.integer("stride"),
                           node.flag("magnitude_squared", false));
}

Value cepstrum(Builder& b, const SourceNode& node) {
  const MfccOptions defaults;
  return mfcc(
      b, node.input(0),
      {.sample_rate = static_cast<double>(b.require_integer(node.input(1), "the sample rate")),
       .lower_frequency = node.real("lower_frequency_limit", defaults.lower_frequency),
       .upper_frequency = node.real("upper_frequency_limit", defaults.upper_frequency),
       .bands = node.integer("filterbank_channel_count", defaults.bands),
       .coefficients = node.integer("dct_coefficient_count", defaults.coefficients)});
}

}  // namespace

OpRows signal_ops() {
  return {
      {"AudioSpectrogram", spectrogram},
      {"FFT", complex_transform<1, false>},
      {"FFT2D", complex_transform<2, false>},
      {"FFT3D", complex_transform<3, false>},
      {"IFFT", complex_transform<1, true>},
      {"IFFT2D", complex_transform<2, true>},
      {"IFFT3D", complex_transform<3, true>},
      {"IRFFT", real_transform<1, inverse_real_fft>},
      {"IRFFT2D", real_transform<2, inverse_real_fft>},
      {"IRFFT3D", real_transform<3, inverse_real_fft>},
      {"Mfcc", cepstrum},
      {"RFFT", real_transform<1, real_fft>},
      {"RFFT2D", real_transform<2, real_fft>},
      {"RFFT3D", real_transform<3, real_fft>},
  };
}

}  // namespace kiln::tf

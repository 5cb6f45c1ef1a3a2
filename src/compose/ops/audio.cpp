#include "compose/ops/audio.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "compose/ops/fft.h"

namespace kiln {
namespace {

Value matrix(Builder& b, int64_t rows, int64_t columns, FunctionRef<double(double, double)> entry) {
  Array table(DType::Float32, {rows, columns});
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      table.set_double((row * columns) + column,
                       entry(static_cast<double>(row), static_cast<double>(column)));
    }
  }
  return b.constant(table);
}

double to_mel(double hertz) {
  return 1127 * std::log1p(hertz / 700);
}

/// [frequencies, bands]: triangles that are evenly spaced in mels and end at their neighbours'
/// peaks.
Value mel_filters(Builder& b, int64_t frequencies, const MfccOptions& options) {
  const double hertz_per_bin = 0.5 * options.sample_rate / static_cast<double>(frequencies - 1);
  const double first_bin = std::floor(1.5 + (options.lower_frequency / hertz_per_bin));
  const double lowest = to_mel(options.lower_frequency);
  const double spacing =
      (to_mel(options.upper_frequency) - lowest) / (static_cast<double>(options.bands) + 1);
  return matrix(b, frequencies, options.bands, [&](double bin, double band) {
    const double position = (to_mel(bin * hertz_per_bin) - lowest) / spacing;
    return bin < first_bin ? 0 : std::max(1 - std::abs(position - (band + 1)), 0.0);
  });
}

}  // namespace

Value audio_spectrogram(Builder& b, Value samples, int64_t window_size, int64_t stride,
                        bool squared) {
  if (samples.rank() != 2 || window_size < 2 || stride < 1) {
    fail(
        "a spectrogram needs [samples, channels], a window of at least 2 and a positive stride, "
        "but got {}, {} and {}",
        samples.type().to_string(), window_size, stride);
  }
  const Value window = matrix(b, 1, window_size, [&](double /*row*/, double i) {
    return 0.5 - (0.5 * std::cos(2 * std::numbers::pi * i / static_cast<double>(window_size)));
  });
  const Dim frames = max(floor_div(samples.dim(0) - window_size, stride) + 1, 0);
  const Value starts = b.mul(b.iota(DType::Int64, frames), b.integer(DType::Int64, stride));
  const Value positions = b.add(b.expand_dims(starts, 1), b.iota(DType::Int64, window_size));
  const Value framed = b.mul(b.gather(b.transpose(samples, {1, 0}), positions, 1), window);
  const auto length = static_cast<int64_t>(std::bit_ceil<uint64_t>(window_size));
  const Value parts = b.bitcast(real_fft(b, framed, {length}), DType::Float32);
  const Value power = b.reduce(Combiner::Sum, b.mul(parts, parts), {-1}, false);
  return squared ? power : b.unary(UnaryKind::Sqrt, power);
}

Value mfcc(Builder& b, Value spectrogram, const MfccOptions& options) {
  if (spectrogram.rank() != 3 || spectrogram.dim(2).value() < 2) {
    fail("expected a spectrogram [channels, frames, frequencies], but got {}",
         spectrogram.type().to_string());
  }
  if (options.sample_rate <= 0 || options.lower_frequency < 0 ||
      options.upper_frequency <= options.lower_frequency) {
    fail("cannot make mel bands from {} to {} Hz at a sample rate of {}", options.lower_frequency,
         options.upper_frequency, options.sample_rate);
  }
  if (options.coefficients < 1 || options.coefficients > options.bands) {
    fail("cannot take {} coefficients from {} mel bands", options.coefficients, options.bands);
  }
  const Value filters = mel_filters(b, spectrogram.dim(2).value(), options);
  // A weight of zero would not keep out NaN at a frequency that belongs to no band.
  const Value is_heard = b.reduce(Combiner::Max, b.cast(filters, DType::Bool), {1}, false);
  const Value heard = b.select(is_heard, spectrogram, b.scalar_like(spectrogram, 0));
  const Value energies = b.matmul(b.unary(UnaryKind::Sqrt, heard), filters);
  const auto bands = static_cast<double>(options.bands);
  const Value cosines = matrix(b, options.bands, options.coefficients, [&](double band, double i) {
    return std::sqrt(2 / bands) * std::cos(std::numbers::pi * i * (band + 0.5) / bands);
  });
  return b.matmul(b.unary(UnaryKind::Log, b.max(energies, 1e-12)), cosines);
}

}  // namespace kiln

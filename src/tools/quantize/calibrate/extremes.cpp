#include "tools/quantize/calibrate/extremes.h"

#include <algorithm>

namespace kiln::quantizer {

void Extremes::add(std::span<const float> values, int64_t channels) {
  if (values.empty()) {
    return;
  }
  lowest.resize(channels);
  highest.resize(channels);
  float* __restrict least = lowest.data();
  float* __restrict most = highest.data();
  int others = 0;
  for (size_t start = 0; start < values.size(); start += channels) {
    const float* __restrict row = &values[start];
    for (int64_t i = 0; i < channels; ++i) {
      const bool is_number = std::abs(row[i]) < INFINITY;
      const float x = is_number ? row[i] : 0;
      others |= is_number ? 0 : 1;
      least[i] = x < least[i] ? x : least[i];
      most[i] = x > most[i] ? x : most[i];
    }
  }
  is_finite = is_finite && others == 0;
}

void Extremes::add_peaks(std::span<const float> values, int64_t row) {
  for (size_t start = 0; start < values.size(); start += row) {
    least_peak = std::min(least_peak, std::ranges::max(values.subspan(start, row)));
  }
}

Range Extremes::range() const {
  return is_known() ? Range{std::ranges::min(lowest), std::ranges::max(highest)} : Range{0, 0};
}

}  // namespace kiln::quantizer

#include "tools/quantize/calibrate/histogram.h"

#include <algorithm>

namespace kiln::quantizer {
namespace {

constexpr int kBins = 1024;

}  // namespace

Histogram::Histogram(Range range) : range_(range), counts_(kBins) {}

void Histogram::add(std::span<const float> values) {
  const float span = range_.highest - range_.lowest;
  const float bins_per_unit = std::isnormal(kBins / span) ? kBins / span : 0;
  for (const float x : values) {
    const float place = (x - range_.lowest) * bins_per_unit;
    // This order of the comparisons turns NaN into zero.
    counts_[static_cast<int>(std::min(std::max(0.0F, place), kBins - 1.0F))] += x != 0 ? 1 : 0;
  }
  total_ += std::ssize(values);
}

double Histogram::mean_square(Range kept, double clipping) const {
  const double width = (double{range_.highest} - range_.lowest) / kBins;
  const double step = (double{kept.highest} - kept.lowest) / UINT8_MAX;
  double total = 0;
  for (int bin = 0; bin < kBins; ++bin) {
    const double x = range_.lowest + ((bin + 0.5) * width);
    const double beyond = std::max({x - kept.highest, kept.lowest - x, 0.0});
    total +=
        static_cast<double>(counts_[bin]) * ((step * step / 12) + (clipping * beyond * beyond));
  }
  return total / static_cast<double>(std::max<int64_t>(total_, 1));
}

Range Histogram::best_range(double clipping) const {
  constexpr int kCandidates = 64;
  constexpr double kRatio = 0.97;
  Range best = range_;
  double least = mean_square(best, clipping);
  for (float Range::* const end : {&Range::highest, &Range::lowest, &Range::highest}) {
    Range candidate = best;
    for (int i = 0; i < kCandidates && range_.*end != 0; ++i) {
      candidate.*end = static_cast<float>(range_.*end * std::pow(kRatio, i));
      if (const double error = mean_square(candidate, clipping); error < least) {
        least = error;
        best = candidate;
      }
    }
  }
  return best;
}

}  // namespace kiln::quantizer

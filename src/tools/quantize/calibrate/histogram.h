#pragma once

#include <span>
#include <vector>

#include "tools/quantize/network/op_traits.h"

namespace kiln::quantizer {

/// Counts the values other than zero, which is always stored exactly.
class Histogram {
 public:
  /// The range holds zero. Values beyond it count as its ends.
  explicit Histogram(Range range = {0, 0});

  void add(std::span<const float> values);

  Range range() const { return range_; }
  /// The mean square of the errors if `kept` is divided into 255 steps, with those of clipping
  /// weighed by `clipping`.
  double mean_square(Range kept, double clipping) const;
  /// The range with the least such error.
  Range best_range(double clipping) const;

 private:
  Range range_;
  std::vector<int64_t> counts_;
  int64_t total_ = 0;
};

}  // namespace kiln::quantizer

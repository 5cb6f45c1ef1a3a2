#pragma once

#include <span>
#include <vector>

#include "tools/quantize/network/op_traits.h"

namespace kiln::quantizer {

/// The least and the greatest value of each channel of a tensor, and zero.
struct Extremes {
  /// Empty until it has seen a value.
  std::vector<float> lowest;
  std::vector<float> highest;
  bool is_finite = true;
  /// The least of the greatest values of its rows. Only for the operand of a softmax.
  float least_peak = INFINITY;

  bool is_known() const { return !lowest.empty(); }
  void add(std::span<const float> values, int64_t channels);
  void add_peaks(std::span<const float> values, int64_t row);
  /// Of all channels.
  Range range() const;
};

}  // namespace kiln::quantizer

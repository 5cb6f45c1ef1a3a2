#pragma once

#include <vector>

#include "tools/quantize/calibrate/moments.h"

namespace kiln::quantizer {

struct RoundedWeights {
  /// Bytes, laid out as the layer's weights.
  Array values;
  /// For each output, and with 4 bits for each block of its weights.
  std::vector<float> scales;
  /// What each output must add to its bias, to keep its mean.
  std::vector<double> corrections;
  /// The mean square of the error that is left in an output. Zero without moments.
  double noise = 0;
};

/// Rounds to 8 bits, or to 4 by block. With moments, each weight makes up for what those before it
/// have changed in the layer's output. No scale is less than that of `least_scales` for its output.
RoundedWeights round_weights(const Layer& layer, int bits, const Moments* moments,
                             const std::vector<float>& least_scales);

}  // namespace kiln::quantizer

#pragma once

#include <map>
#include <optional>
#include <vector>

#include "tools/quantize/calibrate/equalize.h"
#include "tools/quantize/calibrate/moments.h"
#include "tools/quantize/network/groups.h"
#include "tools/quantize/sample_store.h"

namespace kiln::quantizer {

/// What samples show of a group's values.
struct Spread {
  /// All of them, and the part that 8 bits had best keep.
  Range whole;
  Range best;
  /// The mean square of the error that this leaves.
  double noise = 0;
};

struct Calibration {
  /// By group. None for one that no sample reaches, or that holds NaN or an infinity.
  std::vector<std::optional<Spread>> spreads;
  /// By the layers' weights, as `File::constants` numbers them.
  std::map<int, Moments> moments;
};

/// Goes through the samples twice. Equalising changes the network's weights in between.
Calibration calibrate(Network& network, const Groups& groups, const SampleStore& samples,
                      const Model& like, Equalizing equalizing);

}  // namespace kiln::quantizer

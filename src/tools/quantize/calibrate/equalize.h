#pragma once

#include <vector>

#include "tools/quantize/calibrate/extremes.h"
#include "tools/quantize/network/groups.h"

namespace kiln::quantizer {

enum class Equalizing : uint8_t {
  None,
  /// The network computes what it did.
  Exact,
  /// A RELU6 may clip a magnified channel where it passes all that the samples have shown.
  Clipping,
};

/// Magnifies the channels that would use few of their tensor's steps, where layers on both sides
/// can make up for it. `extremes` change to match.
///
///     conv(relu(conv(x, a)), b)  =>  conv(relu(conv(x, a * s)), b / s)
void equalize(Network& network, const Groups& groups, std::vector<Extremes>& extremes,
              Equalizing way);

}  // namespace kiln::quantizer

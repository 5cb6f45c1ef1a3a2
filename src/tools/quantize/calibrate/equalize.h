#pragma once

#include <vector>

#include "tools/quantize/calibrate/extremes.h"
#include "tools/quantize/network/groups.h"

namespace kiln::quantizer {

/// Magnifies the channels that would use few of their tensor's steps, where layers on both sides
/// can make up for it. The network computes what it did, except that a RELU6 may clip a magnified
/// channel where it passes all that the samples have shown. `extremes` change to match.
///
///     conv(relu(conv(x, a)), b)  =>  conv(relu(conv(x, a * s)), b / s)
void equalize(Network& network, const Groups& groups, std::vector<Extremes>& extremes);

}  // namespace kiln::quantizer

#pragma once

#include <vector>

#include "tools/quantize/write/recipe.h"

namespace kiln::quantizer {

/// For each group, the outputs' squared error if that alone has 8 bits. One float model serves for
/// all, in which an input chooses the group that is rounded.
std::vector<double> measure_groups(const Ingredients& ingredients, const SampleStore& samples,
                                   const Model& like);

/// The same for a layer's weights, taking their noise to do as much harm as that of its result.
double estimate_weights(const Ingredients& ingredients, const std::vector<double>& group_errors,
                        const Step& layer, Storage storage);

}  // namespace kiln::quantizer

#pragma once

#include "tools/quantize/write/recipe.h"

namespace kiln::quantizer {

/// The network's file with each step in its width, and with QUANTIZE and DEQUANTIZE wherever a
/// value is needed in another encoding than it has.
File rewrite(const Ingredients& ingredients, const Recipe& recipe);

}  // namespace kiln::quantizer

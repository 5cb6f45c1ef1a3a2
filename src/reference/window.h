#pragma once

#include <optional>

#include "reference/evaluate.h"

namespace kiln::reference {

/// Visits each tap of a window at each place where it is not padding. `placed` is the shape of the
/// tensor that has one pixel for each placement, and `covered` that of the tensor under the window,
/// both [batch, space..., channels]. Taps and pixels are counted in row-major order. Given a
/// `padding_pixel`, the taps over the padding are visited too, as covering that.
void for_each_tap(const Window& window, const Symbols& symbols, const Extents& placed,
                  const Extents& covered,
                  FunctionRef<void(int64_t tap, int64_t placed_pixel, int64_t covered_pixel)> visit,
                  std::optional<int64_t> padding_pixel = {});

}  // namespace kiln::reference

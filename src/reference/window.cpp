#include "reference/window.h"

#include "support/integers.h"

namespace kiln::reference {

void for_each_tap(const Window& window, const Symbols& symbols, const Extents& placed,
                  const Extents& covered, FunctionRef<void(int64_t, int64_t, int64_t)> visit,
                  std::optional<int64_t> padding_pixel) {
  const Extents pixels(placed.begin(), placed.end() - 1);
  if (element_count(pixels) == 0) {
    return;
  }
  Extents sizes;
  Extents before;
  for (const WindowAxis& axis : window) {
    sizes.push_back(axis.size);
    before.push_back(symbols.evaluate(axis.before));
  }
  // Taps go outermost, so that one tap's weights stay in the cache.
  Extents tap(sizes.size(), 0);
  Extents pixel(pixels.size(), 0);
  int64_t tap_number = 0;
  do {
    int64_t pixel_number = 0;
    do {
      int64_t under = pixel[0];
      bool inside = true;
      for (size_t axis = 0; axis < window.size() && inside; ++axis) {
        const int64_t position = (pixel[axis + 1] * window[axis].stride) +
                                 (tap[axis] * window[axis].dilation) - before[axis];
        inside = position >= 0 && position < covered[axis + 1];
        under = (under * covered[axis + 1]) + position;
      }
      if (inside) {
        visit(tap_number, pixel_number, under);
      } else if (padding_pixel) {
        visit(tap_number, pixel_number, *padding_pixel);
      }
      ++pixel_number;
    } while (advance(pixel, pixels));
    ++tap_number;
  } while (advance(tap, sizes));
}

}  // namespace kiln::reference

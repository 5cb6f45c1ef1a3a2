#include "compose/quantized/fake_quant.h"

namespace kiln {

Value fake_quant(Builder& b, Value x, Value lowest, Value highest, int64_t bits, bool narrow) {
  if (bits < 2 || bits > 16) {
    fail("fake quantisation takes 2 to 16 bits, not {}", bits);
  }
  const double first_level = narrow ? 1 : 0;
  const auto last_level = static_cast<double>((int64_t{1} << bits) - 1);
  const Value first = b.scalar_like(x, first_level);
  const Value steps = b.scalar_like(x, last_level - first_level);
  const Value span = b.sub(highest, lowest);
  const Value scale = b.div(span, steps);
  const Value zero_point = b.unary(
      UnaryKind::RoundAway, b.clamp(b.sub(first, b.div(lowest, scale)), first_level, last_level));
  const Value below_zero = b.sub(first, zero_point);
  const Value nudged_lowest = b.mul(below_zero, scale);
  const Value nudged_highest = b.mul(b.add(below_zero, steps), scale);

  const Value shifted = b.sub(b.max(b.min(x, nudged_highest), nudged_lowest), nudged_lowest);
  const Value level = b.add(b.mul(shifted, b.div(steps, span)), below_zero);
  const Value rounded = b.mul(b.unary(UnaryKind::Floor, b.add(level, 0.5)), scale);
  // Training starts with an empty range, which maps everything to zero.
  const Value zero = b.scalar_like(x, 0);
  return b.select(b.logical_and(b.equal(lowest, zero), b.equal(highest, zero)), zero, rounded);
}

}  // namespace kiln

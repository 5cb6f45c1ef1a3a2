#include "compose/ops/normalization.h"

#include <algorithm>

#include "compose/ops/activations.h"
#include "compose/ops/windows.h"

namespace kiln {

Value l2_normalize(Builder& b, Value x, double epsilon) {
  const Value norm = b.unary(UnaryKind::Sqrt, b.reduce(Combiner::Sum, b.mul(x, x), {-1}, true));
  return b.div(x, b.max(norm, epsilon));
}

Value local_response_normalize(Builder& b, Value x, const LocalResponse& response) {
  if (response.radius < 0 || response.radius > std::numeric_limits<int32_t>::max()) {
    fail("{} is not a valid radius", response.radius);
  }
  const Dim& channels = x.dim(-1);
  const Dim rows = product(std::span(x.shape()).first(x.rank() - 1));
  const int64_t radius = std::min(response.radius, channels.bounds().upper);
  const Window window{{.size = (2 * radius) + 1, .before = radius, .after = radius}};
  return widened(b, x, [&](Value wide) {
    Value sum;
    for (const Value tap :
         window_taps(b, b.reshape(b.mul(wide, wide), {rows, channels, 1}), window)) {
      sum = sum ? b.add(sum, tap) : tap;
    }
    const Value energy = b.add(b.mul(b.reshape(sum, x.shape()), response.alpha), response.bias);
    return b.mul(wide, b.binary(BinaryKind::Pow, energy, b.scalar_like(wide, -response.beta)));
  });
}

}  // namespace kiln

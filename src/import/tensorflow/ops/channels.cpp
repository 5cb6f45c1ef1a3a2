#include "import/tensorflow/ops/channels.h"

#include "import/tensorflow/ops/spatial_layout.h"

namespace kiln::tf {

Value per_channel(Builder& b, const SourceNode& node, Value vector, Value x) {
  const int axis = normalize_axis(SpatialLayout(node).channel_axis(), x.rank());
  Shape shape(x.rank() - axis, 1);
  shape[0] = x.dim(axis);
  return b.reshape(b.require_shape(vector, {x.dim(axis)}, "a vector over the channels"), shape);
}

Value batch_normalize(Builder& b, const SourceNode& node, Value x,
                      const BatchStatistics& statistics, float epsilon) {
  Value factor = b.unary(UnaryKind::Rsqrt, b.add(statistics.variance, epsilon));
  factor = statistics.scale ? b.mul(factor, statistics.scale) : factor;
  const Value shift = b.sub(statistics.offset, b.mul(statistics.mean, factor));
  const Value scaled = b.mul(b.cast(x, factor.dtype()), per_channel(b, node, factor, x));
  return b.cast(b.add(scaled, per_channel(b, node, shift, x)), x.dtype());
}

}  // namespace kiln::tf

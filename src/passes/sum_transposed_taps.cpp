#include "passes/sum_transposed_taps.h"

#include "passes/rewriter.h"
#include "support/finite.h"

namespace kiln {
namespace {

/// Puts element i of `axis` at i * `stride` + `shift` among `extent` zeros, where it fits.
Value place(Builder& b, Value x, int axis, int64_t stride, const Dim& shift, const Dim& extent) {
  Shape shape = x.shape();
  shape[axis] = shape[axis] * stride;
  std::vector<Dim> gaps(x.rank() + 1);
  gaps[axis + 1] = stride - 1;
  x = b.reshape(b.pad(b.expand_dims(x, axis + 1), std::vector<Dim>(gaps.size()), gaps), shape);
  std::vector<Dim> before(x.rank());
  std::vector<Dim> after(x.rank());
  before[axis] = max(shift, 0);
  after[axis] = max(extent - shape[axis] - shift, 0);
  return b.slice_axis(b.pad(x, before, after), axis, max(-shift, 0), extent);
}

Value sum_taps(Rewriter& rewriter, const Node& node) {
  const auto* transposed = node.as<op::ConvTranspose>();
  const Array* weights = transposed != nullptr ? node.inputs[1].constant() : nullptr;
  if (weights == nullptr || is_finite(*weights)) {
    return {};
  }
  Builder& b = rewriter.builder();
  const Value x = node.inputs[0];
  const Value filter = b.move_axis(node.inputs[1], -2, 0);
  // As [batch, space..., taps..., outputs]. Each axis in turn takes in its taps.
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  const auto columns = std::span(filter.shape()).subspan(1);
  shape.insert(shape.end(), columns.begin(), columns.end());
  Value terms = b.reshape(b.matmul(x, b.reshape(filter, {filter.dim(0), product(columns)})), shape);
  const int taps_axis = x.rank() - 1;
  for (int axis = 1; axis < taps_axis; ++axis) {
    const WindowAxis& window = transposed->window[axis - 1];
    Value sum;
    for (int64_t tap = 0; tap < window.size; ++tap) {
      const Value own = b.squeeze(b.slice_axis(terms, taps_axis, tap, 1), {taps_axis});
      const Value placed =
          place(b, own, axis, window.stride, Dim(tap * window.dilation) - window.before,
                transposed->extents[axis - 1]);
      sum = sum ? b.add(sum, placed) : placed;
    }
    terms = sum;
  }
  return terms;
}

}  // namespace

bool sum_transposed_taps(Graph& graph) {
  return rewrite_values(graph, &sum_taps);
}

}  // namespace kiln

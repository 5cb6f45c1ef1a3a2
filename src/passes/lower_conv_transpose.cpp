// Along one axis, input i and tap t add to position i * stride + t. Writing positions as
// q * stride + phase and taps as m * stride + phase gives
//
//     output[q, phase] = sum over m of input[q - m] * filter[m, phase]
//
// which for each phase is a convolution with the taps reversed. Not every m and phase need have a
// tap: three taps at a stride of two give the first phase two, and the second phase one.

#include "passes/lower_conv_transpose.h"

#include <map>

#include "passes/rewriter.h"
#include "support/integers.h"

namespace kiln {
namespace {

/// Neighbouring phases of one axis that have their taps in the same places.
struct Run {
  int64_t first_phase;
  int64_t phases;
  /// Among the reversed taps of a phase.
  int64_t first_tap;
  int64_t taps;
  int64_t tap_step;
};

/// The runs of an axis whose filter was filled up to `taps` for each phase, without what was filled
/// in. Phases that have no tap belong to no run.
std::vector<Run> runs_of_real_taps(const WindowAxis& window, int64_t taps) {
  const int64_t spacing = window.stride > 1 ? window.dilation : 1;
  std::map<int64_t, std::vector<int64_t>> places;
  for (int64_t tap = window.size - 1; tap >= 0; --tap) {
    places[tap * spacing % window.stride].push_back(taps - 1 - (tap * spacing / window.stride));
  }
  std::vector<Run> runs;
  for (const auto& [phase, own] : places) {
    if (const auto last = places.find(phase - 1); last != places.end() && last->second == own) {
      ++runs.back().phases;
    } else {
      runs.push_back({phase, 1, own[0], std::ssize(own), own.size() > 1 ? own[1] - own[0] : 1});
    }
  }
  return runs;
}

Value pad_after(Builder& b, Value x, int axis, int64_t amount) {
  std::vector<Dim> after(x.rank());
  after[axis] = amount;
  return b.pad(x, std::vector<Dim>(x.rank()), after);
}

/// `x` with `count` axes from `axis` on replaced by `extents`.
Value regroup(const Rewriter& rewriter, Value x, int axis, int count, const Shape& extents) {
  Shape shape = x.shape();
  const auto place = shape.erase(shape.begin() + axis, shape.begin() + axis + count);
  shape.insert(place, extents.begin(), extents.end());
  return rewriter.reshape(x, std::move(shape));
}

/// Splits one axis of taps into [taps of one phase, reversed; phases].
Value split_phases(const Rewriter& rewriter, Value filter, int axis, const WindowAxis& window) {
  Builder& b = rewriter.builder();
  if (window.stride > 1 && window.dilation > 1) {
    // The phases of dilated taps start at different offsets, so the gaps become taps of zero.
    filter = pad_after(b, b.expand_dims(filter, axis + 1), axis + 1, window.dilation - 1);
    filter = regroup(rewriter, filter, axis, 2, {window.size * window.dilation});
    filter = b.slice_axis(filter, axis, 0, window.span());
  }
  const int64_t size = filter.dim(axis).value();
  const int64_t taps = ceil_div(size, window.stride);
  filter = pad_after(b, filter, axis, (taps * window.stride) - size);
  return b.reverse(regroup(rewriter, filter, axis, 1, {taps, window.stride}), {axis});
}

/// [taps..., channels, outputs] -> [taps of one phase..., channels, phases..., outputs].
Value phase_filter(const Rewriter& rewriter, Value filter, const Window& window) {
  Builder& b = rewriter.builder();
  if (const auto& old = filter.type().quantization; old && old->per_axis()) {
    // The sum needs only the zero point, and the axis of the scales is about to be merged.
    const Quantization plain{{1.0F}, {old->zero_points[0]}};
    filter = b.with_quantization(filter, std::make_shared<const Quantization>(plain));
  }
  const int rank = static_cast<int>(window.size());
  std::vector<int> order((2 * rank) + 2, 2 * rank);
  order.back() = (2 * rank) + 1;
  for (int axis = 0; axis < rank; ++axis) {
    filter = split_phases(rewriter, filter, 2 * axis, window[axis]);
    order[axis] = 2 * axis;
    order[rank + 1 + axis] = (2 * axis) + 1;
  }
  return b.transpose(filter, order);
}

/// [batch, extents..., phases * outputs] -> [batch, extents * phases..., outputs], where `columns`
/// is [phases..., outputs].
Value interleave(const Rewriter& rewriter, Value x, const Shape& columns) {
  const int rank = x.rank() - 2;
  Shape shape{x.dim(0)};
  std::vector<int> order{0};
  for (int axis = 0; axis < rank; ++axis) {
    shape.push_back(x.dim(axis + 1) * columns[axis]);
    order.insert(order.end(), {axis + 1, rank + axis + 1});
  }
  shape.push_back(columns.back());
  order.push_back((2 * rank) + 1);
  if (shape == x.shape()) {
    return x;
  }
  return rewriter.reshape(rewriter.transpose(regroup(rewriter, x, rank + 1, 1, columns), order),
                          std::move(shape));
}

op::Slice whole_of(Value x) {
  return {std::vector<Dim>(x.rank()), std::vector<int64_t>(x.rank(), 1), x.shape()};
}

/// Computes all phases, with one convolution for each choice of a run along every axis.
struct Phases {
  const Rewriter& rewriter;
  const Window& transposed;
  /// The padded input, the result of phase_filter, and the window in which it would read the input.
  Value image;
  Value filter;
  Window window;

  /// The pixels of the `chosen` runs along the first axes, and all pixels along the others.
  Value assemble(const std::vector<Run>& chosen) const {
    if (chosen.size() == window.size()) {
      return convolve(chosen);
    }
    Builder& b = rewriter.builder();
    const int axis = static_cast<int>(chosen.size());
    const int64_t stride = transposed[axis].stride;
    const int64_t taps = window[axis].size;
    const std::vector<Run> runs = is_float(image.dtype())
                                      ? runs_of_real_taps(transposed[axis], taps)
                                      : std::vector<Run>{{0, stride, 0, taps, 1}};
    const Dim extent = window[axis].output_extent(image.dim(axis + 1));
    Values parts;
    for (size_t i = 0; i < runs.size(); ++i) {
      std::vector<Run> longer = chosen;
      const Run& run = longer.emplace_back(runs[i]);
      const int64_t next = i + 1 < runs.size() ? runs[i + 1].first_phase : stride;
      const Value part = regroup(rewriter, assemble(longer), axis + 1, 1, {extent, run.phases});
      parts.push_back(pad_after(b, part, axis + 2, next - run.first_phase - run.phases));
    }
    return regroup(rewriter, b.concat(parts, axis + 2), axis + 1, 2, {extent * stride});
  }

  Value convolve(const std::vector<Run>& runs) const {
    Builder& b = rewriter.builder();
    const int rank = static_cast<int>(runs.size());
    op::Slice pixels = whole_of(image);
    op::Slice taps = whole_of(filter);
    op::Conv conv{{}, 1};
    for (int axis = 0; axis < rank; ++axis) {
      const Run& run = runs[axis];
      conv.window.push_back({run.taps, 1, window[axis].dilation * run.tap_step});
      pixels.starts[axis + 1] = run.first_tap * window[axis].dilation;
      pixels.shape[axis + 1] = image.dim(axis + 1) - window[axis].span() + conv.window[axis].span();
      taps.starts[axis] = run.first_tap;
      taps.strides[axis] = run.tap_step;
      taps.shape[axis] = run.taps;
      taps.starts[rank + 1 + axis] = run.first_phase;
      taps.shape[rank + 1 + axis] = run.phases;
    }
    const Shape columns(taps.shape.begin() + rank + 1, taps.shape.end());
    const Value weights = regroup(rewriter, b.slice(filter, taps.starts, taps.strides, taps.shape),
                                  rank + 1, rank + 1, {product(columns)});
    const Value x = pixels == whole_of(image) ? image : b.append(pixels, {image})[0];
    return interleave(rewriter, b.append(std::move(conv), {x, weights})[0], columns);
  }
};

Value lower(Rewriter& rewriter, const Node& node) {
  const auto* transposed = node.as<op::ConvTranspose>();
  if (transposed == nullptr) {
    return {};
  }
  const Value x = node.inputs[0];
  const Value filter = phase_filter(rewriter, node.inputs[1], transposed->window);
  op::Slice crop = whole_of(node.result());
  std::vector<Dim> before(x.rank());
  std::vector<Dim> after(x.rank());
  Window window;
  for (int axis = 1; axis + 1 < x.rank(); ++axis) {
    const WindowAxis& old = transposed->window[axis - 1];
    window.push_back({filter.dim(axis - 1).value(), 1, old.stride == 1 ? old.dilation : 1});
    // Padding makes the convolution cover each q from `first` up to `end`, or a few more.
    const int64_t reach = window.back().span() - 1;
    const Dim first = floor_div(old.before, old.stride);
    const Dim end = ceil_div(old.before + crop.shape[axis], old.stride);
    before[axis] = max(reach - first, 0);
    after[axis] = max(end - x.dim(axis), 0);
    crop.starts[axis] = old.before - (reach - before[axis]) * old.stride;
  }
  Builder& b = rewriter.builder();
  const Phases phases{rewriter, transposed->window, b.pad(x, before, after), filter, window};
  return b.append(crop, {phases.assemble({})})[0];
}

}  // namespace

bool lower_conv_transpose(Graph& graph) {
  return rewrite_values(graph, &lower, reference::fold_without_budget);
}

}  // namespace kiln

#include "compose/ops/windows.h"

#include <algorithm>

#include "support/integers.h"

namespace kiln {
namespace {

/// Keeps the products of a window's numbers within 64 bits.
constexpr int64_t kLargestStep = std::numeric_limits<int32_t>::max();
/// Each tap costs a node.
constexpr int64_t kMostTaps = 65536;

void check_numbers(const std::vector<int64_t>& numbers, size_t count, int64_t lowest,
                   std::string_view what) {
  const bool in_range = std::ranges::all_of(
      numbers, [&](int64_t number) { return number >= lowest && number <= kLargestStep; });
  if (numbers.size() != count || !in_range) {
    fail("expected {} {} of at least {}, not {}", count, what, lowest, list_string(numbers));
  }
}

}  // namespace

std::vector<int64_t> filter_taps(Value filter) {
  if (filter.rank() < 3) {
    fail("a filter of shape {} has no spatial axes", shape_string(filter.shape()));
  }
  return static_extents(Shape(filter.shape().begin(), filter.shape().end() - 2));
}

Window make_window(const Shape& input, const WindowSpec& spec) {
  const size_t axes = spec.sizes.size();
  if (input.size() != axes + 2) {
    fail("a window of {} axes needs an input of rank {}, not one of shape {}", axes, axes + 2,
         shape_string(input));
  }
  check_numbers(spec.sizes, axes, 1, "window sizes");
  check_numbers(spec.strides, axes, 1, "strides");
  check_numbers(spec.dilations, spec.dilations.empty() ? 0 : axes, 1, "dilations");
  if (spec.padding == Padding::Explicit) {
    check_numbers(spec.amounts, 2 * axes, 0, "padding amounts");
  }
  Window window(axes);
  for (size_t i = 0; i < axes; ++i) {
    window[i].size = spec.sizes[i];
    window[i].stride = spec.strides[i];
    window[i].dilation = spec.dilations.empty() ? 1 : spec.dilations[i];
    if (spec.padding == Padding::Same) {
      window[i].pad_same(input[i + 1]);
    } else if (spec.padding == Padding::Explicit) {
      window[i].before = spec.amounts[2 * i];
      window[i].after = spec.amounts[(2 * i) + 1];
    }
  }
  return window;
}

Values window_taps(Builder& b, Value x, const Window& window, Value fill) {
  expect(window.size() + 2 == x.rank(), "the window suits the input");
  std::vector<Dim> before(x.rank());
  std::vector<Dim> after(x.rank());
  std::vector<int64_t> strides(x.rank(), 1);
  std::vector<int64_t> sizes;
  Shape shape = x.shape();
  for (size_t i = 0; i < window.size(); ++i) {
    before[i + 1] = window[i].before;
    after[i + 1] = window[i].after;
    strides[i + 1] = window[i].stride;
    shape[i + 1] = window[i].output_extent(shape[i + 1]);
    sizes.push_back(window[i].size);
  }
  const int64_t count = element_count(sizes);
  if (count > kMostTaps) {
    fail("a window of {} is too large for this operation", list_string(sizes));
  }
  const Value padded = b.pad(x, before, after, fill);
  Values taps;
  for (int64_t tap = 0; tap < count; ++tap) {
    std::vector<Dim> starts(x.rank());
    int64_t rest = tap;
    for (size_t i = window.size(); i-- > 0;) {
      starts[i + 1] = (rest % sizes[i]) * window[i].dilation;
      rest /= sizes[i];
    }
    taps.push_back(b.slice(padded, starts, strides, shape));
  }
  return taps;
}

}  // namespace kiln

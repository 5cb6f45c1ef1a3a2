#pragma once

#include <optional>
#include <vector>

#include "graph/type.h"

namespace kiln::plan {

/// How weights are stored when that is narrower than their type.
struct Encoding {
  enum class Kind : uint8_t { Plain, Half, SignedByte, Byte, Nibble };
  Kind kind = Kind::Plain;
  /// A Byte or a Nibble counts up from this. The first of two nibbles is the low one.
  int lowest = 0;

  int bits(DType dtype) const;
  bool operator==(const Encoding&) const = default;
};

/// A tensor's place in a buffer. Slices, transposes, broadcasts, halos and the overlapping windows
/// of a convolution are all views, so none of them moves data.
struct View {
  int buffer = -1;
  DType dtype = DType::Float32;
  Shape shape;
  /// In elements. They may be zero or negative.
  std::vector<Dim> strides;
  /// In bytes.
  Dim offset;
  Encoding encoding;

  int rank() const { return static_cast<int>(shape.size()); }
  Dim size() const { return product(shape); }
  Dim bytes() const { return size() * size_of(dtype); }
  bool is_dense() const;
  /// Whether neighbours along the last axis are neighbours in memory.
  bool has_dense_rows() const;

  bool operator==(const View&) const = default;
};

View dense_view(int buffer, DType dtype, const Shape& shape);
View transposed(const View& view, const std::vector<int>& permutation);
View with_axis_moved(const View& view, int from, int to);
View sliced(View view, const std::vector<Dim>& starts, const Shape& shape);
View broadcast(const View& view, const Shape& shape);
/// Nothing if strides cannot express the new shape.
std::optional<View> reshaped(const View& view, const Shape& shape);
/// Turns one axis into two, the outer of extent `outer`.
View with_axis_split(View view, int axis, const Dim& outer, const Dim& inner);

/// Rewrites the `count` axes from `first` on, in which the views have equal extents, as the fewest
/// axes that all of them allow, but at least one. Returns how many that is.
int merge_axes(const std::vector<View*>& views, int first, int count);

}  // namespace kiln::plan

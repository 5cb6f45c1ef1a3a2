#pragma once

// Lists of tensors, such as TensorArrays and TensorLists. The IR has no list type, so a list is one
// or two tensors.

#include <optional>
#include <vector>

#include "graph/builder.h"

namespace kiln {

/// What is known of a shape: nothing if not even its rank, else each extent that is known.
using ShapePattern = std::optional<std::vector<std::optional<Dim>>>;

/// How a list is held. Lists move down the forms as they are written, and never back.
struct ListLayout {
  enum class Form : uint8_t {
    /// Nothing is written yet. `rows` is an empty tensor [length, 0].
    Blank,
    /// All elements have the same shape. `rows` is [length, element...], zero where not written.
    Dense,
    /// `heap` holds the flattened elements. `rows` is Int64[length, 1 + rank]: each element's
    /// offset in the heap, -1 if it is not written, and its extents.
    Ragged,
  };

  DType dtype = DType::Float32;
  Form form = Form::Blank;
  /// What holds for every element.
  ShapePattern element;
  /// Whether a write beyond the end makes the list longer.
  bool grows = false;

  bool operator==(const ListLayout&) const = default;
};

struct TensorList {
  ListLayout layout;
  Value rows;
  Value heap;

  const Dim& length() const { return rows.dim(0); }
};

/// The least general layout that can hold lists of both layouts.
ListLayout join(const ListLayout& a, const ListLayout& b);

/// The layout without what depends on symbols numbered `first_symbol` or higher.
ListLayout without_symbols_from(ListLayout layout, int first_symbol);

/// The same list under a layout that is at least as general as its own.
TensorList convert(Builder& b, const TensorList& list, const ListLayout& layout);

/// A list of unwritten elements.
TensorList blank_list(Builder& b, DType dtype, const Dim& length, ShapePattern element);
/// The slices of a tensor along its first axis.
TensorList unstack(Value tensor);
/// Runs of a tensor's first axis, with these lengths.
TensorList split(Builder& b, Value tensor, Value lengths);

/// Drops elements from the end, or appends unwritten ones.
TensorList resize(Builder& b, TensorList list, const Dim& length);
TensorList write(Builder& b, TensorList list, const Dim& index, Value element);
/// Writes the slices of `tensor` at `indices`.
TensorList scatter(Builder& b, TensorList list, Value indices, Value tensor);

// Reading. `hint` is what the op declares of the elements' shape.

Value read(Builder& b, const TensorList& list, const Dim& index, const ShapePattern& hint);
/// The list of the elements at `indices`.
TensorList gather(Builder& b, TensorList list, Value indices);
/// All elements, which must have one shape, along a new first axis.
Value stack(Builder& b, const TensorList& list, const ShapePattern& hint);
/// All elements joined along their first axis, and the Int64 length of each.
Values concatenate(Builder& b, const TensorList& list, const ShapePattern& hint);

}  // namespace kiln

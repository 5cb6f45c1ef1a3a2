#include "compose/flow/tensor_list.h"

#include <algorithm>

namespace kiln {
namespace {

using Form = ListLayout::Form;
using Extents = std::vector<std::optional<Dim>>;

constexpr DType kIndex = DType::Int64;
constexpr Bounds kNotNegative{.lower = 0};

Shape prepend(const Dim& first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

Shape without_first(const Shape& shape) {
  if (shape.empty()) {
    fail("a tensor needs at least one axis to be divided into a list's elements");
  }
  return {shape.begin() + 1, shape.end()};
}

/// What a layout that is not blank knows of its elements.
const Extents& extents_of(const ListLayout& layout) {
  if (!layout.element) {
    internal_error("a written list knows its elements' rank");
  }
  return *layout.element;
}

int rank_of(const ListLayout& layout) {
  return static_cast<int>(extents_of(layout).size());
}

ListLayout dense_layout(DType dtype, const Shape& element) {
  return {dtype, Form::Dense, Extents(element.begin(), element.end())};
}

std::optional<Dim> hinted_extent(const ShapePattern& hint, size_t rank, size_t axis) {
  return hint && hint->size() == rank ? (*hint)[axis] : std::nullopt;
}

/// The shape of a blank list's elements. If `is_empty`, no element will show the extents that
/// neither the list nor the hint gives, and they are zero.
Shape blank_element_shape(const TensorList& list, const ShapePattern& hint, bool is_empty) {
  const ShapePattern& pattern = list.layout.element ? list.layout.element : hint;
  if (!pattern) {
    fail("reads a list that is never written, and whose elements' rank is unknown");
  }
  Shape shape;
  for (size_t axis = 0; axis < pattern->size(); ++axis) {
    const std::optional<Dim> extent =
        (*pattern)[axis] ? (*pattern)[axis] : hinted_extent(hint, pattern->size(), axis);
    if (!extent && !is_empty) {
      fail("reads a list that is never written, and whose elements' shape is unknown");
    }
    shape.push_back(extent.value_or(0));
  }
  return shape;
}

// The table of a ragged list.

Value unwritten_rows(Builder& b, const Dim& count, int rank) {
  std::vector<Dim> row(1 + rank, 0);
  row[0] = -1;
  return b.broadcast(b.from_dims(row, kIndex), {count, 1 + rank});
}

Value column(Builder& b, Value table, int index) {
  return b.squeeze(b.slice_axis(table, 1, index, 1), {1});
}

Value extent_columns(Builder& b, Value table, int first_axis = 0) {
  return b.slice_axis(table, 1, 1 + first_axis, table.dim(1) - 1 - first_axis);
}

/// The table of elements with these `extents` that lie one after another from `offset` on.
Value packed_rows(Builder& b, Value extents, const Dim& offset) {
  const Value sizes = b.reduce(Combiner::Product, extents, {1}, true);
  const Value offsets = b.add(b.scan(Combiner::Sum, sizes, 0, true), b.from_dim(offset, kIndex));
  return b.concat({offsets, extents}, 1);
}

Value equal_rows(Builder& b, const Dim& count, const Shape& element, const Dim& offset) {
  const auto rank = static_cast<int64_t>(element.size());
  return packed_rows(b, b.broadcast(b.from_dims(element, kIndex), {count, rank}), offset);
}

Value flatten(Builder& b, Value x) {
  return b.reshape(x, {x.type().size()});
}

/// The extents from `first_axis` on, which all written elements must share.
Shape common_extents(Builder& b, const TensorList& list, int first_axis, const ShapePattern& hint) {
  const Extents& known = extents_of(list.layout);
  Shape shape;
  for (int axis = first_axis; axis < rank_of(list.layout); ++axis) {
    if (const std::optional<Dim>& extent = known[axis]) {
      shape.push_back(*extent);
      continue;
    }
    const Value extents = column(b, list.rows, 1 + axis);
    const std::optional<Dim> hinted = hinted_extent(hint, known.size(), axis);
    shape.push_back(hinted
                        ? *hinted
                        : b.to_dim(b.max(b.reduce_all(Combiner::Max, extents), 0.0), kNotNegative));
    const Value is_unwritten = b.less(column(b, list.rows, 0), b.integer(kIndex, 0));
    b.assert_all(b.logical_or(is_unwritten, b.equal(extents, b.from_dim(shape.back(), kIndex))),
                 "the elements of a list must have the same shape to be joined");
  }
  return shape;
}

Value stack_ragged(Builder& b, const TensorList& list, const ShapePattern& hint) {
  const Shape element = common_extents(b, list, 0, hint);
  // Unwritten elements read a zero that is put after the heap.
  const Value offsets = b.slice_axis(list.rows, 1, 0, 1);
  const Value positions =
      b.select(b.less(offsets, b.integer(kIndex, 0)), b.from_dim(list.heap.dim(0), kIndex),
               b.add(offsets, b.iota(kIndex, product(element))));
  return b.reshape(b.gather(b.pad(list.heap, {0}, {1}), positions),
                   prepend(list.length(), element));
}

Values concatenate_ragged(Builder& b, const TensorList& list, const ShapePattern& hint) {
  const Value lengths = column(b, list.rows, 1);
  const Shape shape = prepend(b.to_dim(b.reduce_all(Combiner::Sum, lengths), kNotNegative),
                              common_extents(b, list, 1, hint));
  const Dim size = product(shape);
  // Each element moves by a constant shift. Add the shift where the element starts in the result
  // and take it off where it ends: the running sum is then the shift of every position.
  const Value sizes = b.reduce(Combiner::Product, extent_columns(b, list.rows), {1}, false);
  const Value ends = b.scan(Combiner::Sum, sizes, 0);
  const Value starts = b.sub(ends, sizes);
  const Value shifts = b.sub(column(b, list.rows, 0), starts);
  Value changes = b.full(kIndex, {size + 1}, 0);
  changes = b.scatter_nd(Combiner::Sum, changes, b.expand_dims(starts, 1), shifts);
  changes =
      b.scatter_nd(Combiner::Sum, changes, b.expand_dims(ends, 1), b.unary(UnaryKind::Neg, shifts));
  const Value positions =
      b.add(b.iota(kIndex, size), b.scan(Combiner::Sum, b.slice_axis(changes, 0, 0, size), 0));
  return {b.reshape(b.gather(list.heap, positions), shape), lengths};
}

/// Makes the list able to hold elements of this type.
TensorList accept(Builder& b, const TensorList& list, DType dtype, const Shape& element) {
  return convert(b, list, join(list.layout, dense_layout(dtype, element)));
}

bool counts_from_zero(Value indices) {
  const Array* known = indices.constant();
  if (known == nullptr) {
    return indices.node->is<op::Iota>();
  }
  int64_t next = 0;
  return std::ranges::all_of(known->integers(), [&](int64_t index) { return index == next++; });
}

}  // namespace

ListLayout join(const ListLayout& a, const ListLayout& b) {
  if (a.dtype != b.dtype) {
    fail("a list of {} cannot hold {}", name_of(a.dtype), name_of(b.dtype));
  }
  ListLayout joined = a.form == Form::Blank && b.form != Form::Blank ? b : a;
  joined.grows = a.grows || b.grows;
  if (a.form == Form::Blank || b.form == Form::Blank) {
    return joined;
  }
  if (rank_of(a) != rank_of(b)) {
    fail("the elements of a list must have one rank, not {} and {}", rank_of(a), rank_of(b));
  }
  Extents extents = extents_of(a);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] != extents_of(b)[axis]) {
      extents[axis].reset();
      joined.form = Form::Ragged;
    }
  }
  joined.element = std::move(extents);
  return joined;
}

ListLayout without_symbols_from(ListLayout layout, int first_symbol) {
  if (!layout.element) {
    return layout;
  }
  for (std::optional<Dim>& extent : *layout.element) {
    bool is_visible = true;
    extent.value_or(0).for_each_symbol([&](const Atom& symbol) {
      // A symbol's hash is its number.
      is_visible = is_visible && symbol.hash < static_cast<uint64_t>(first_symbol);
    });
    if (!is_visible) {
      extent.reset();
      layout.form = layout.form == Form::Blank ? Form::Blank : Form::Ragged;
    }
  }
  return layout;
}

TensorList convert(Builder& b, const TensorList& list, const ListLayout& layout) {
  if (list.layout.form == layout.form) {
    return {layout, list.rows, list.heap};
  }
  if (layout.form == Form::Dense) {
    const Shape element = blank_element_shape({layout}, {}, false);
    return {layout, b.full(layout.dtype, prepend(list.length(), element), 0)};
  }
  if (list.layout.form == Form::Blank) {
    return {layout, unwritten_rows(b, list.length(), rank_of(layout)),
            b.full(layout.dtype, {0}, 0)};
  }
  return {layout, equal_rows(b, list.length(), without_first(list.rows.shape()), 0),
          flatten(b, list.rows)};
}

TensorList blank_list(Builder& b, DType dtype, const Dim& length, ShapePattern element) {
  return {{dtype, Form::Blank, std::move(element)}, b.full(kIndex, {length, 0}, 0)};
}

TensorList unstack(Value tensor) {
  return {dense_layout(tensor.dtype(), without_first(tensor.shape())), tensor};
}

TensorList split(Builder& b, Value tensor, Value lengths) {
  const Shape rest = without_first(tensor.shape());
  lengths = b.cast(flatten(b, lengths), kIndex);
  const Dim count = lengths.dim(0);
  if (const Array* known = lengths.constant(); known != nullptr && known->size() > 0) {
    const std::vector<int64_t> all = known->integers();
    if (all[0] >= 0 && std::ranges::count(all, all[0]) == known->size()) {
      return unstack(b.reshape(tensor, prepend(count, prepend(all[0], rest))));
    }
  }
  b.assert_all(b.less_equal(b.integer(kIndex, 0), lengths), "a list's lengths cannot be negative");
  b.require_equal(b.to_dim(b.reduce_all(Combiner::Sum, lengths)), tensor.dim(0),
                  "the sum of the lengths");
  Extents element(rest.begin(), rest.end());
  element.insert(element.begin(), std::nullopt);
  const Value others = b.broadcast(b.from_dims(rest, kIndex), {count, tensor.rank() - 1});
  const Value extents = b.concat({b.expand_dims(lengths, 1), others}, 1);
  return {{tensor.dtype(), Form::Ragged, element}, packed_rows(b, extents, 0), flatten(b, tensor)};
}

TensorList resize(Builder& b, TensorList list, const Dim& length) {
  if (length == list.length()) {
    return list;
  }
  const Dim added = max(length - list.length(), 0);
  const Value unwritten =
      list.layout.form == Form::Ragged
          ? unwritten_rows(b, added, rank_of(list.layout))
          : b.full(list.rows.dtype(), prepend(added, without_first(list.rows.shape())), 0);
  list.rows = b.slice_axis(b.concat({list.rows, unwritten}, 0), 0, 0, length);
  return list;
}

TensorList write(Builder& b, TensorList list, const Dim& index, Value element) {
  if (list.layout.grows) {
    list = resize(b, list, max(list.length(), index + 1));
  }
  b.require_at_most(index + 1, list.length(), "the position written in a list");
  list = accept(b, list, element.dtype(), element.shape());
  Value row = element;
  if (list.layout.form == Form::Ragged) {
    row = b.from_dims(prepend(list.heap.dim(0), element.shape()), kIndex);
    list.heap = b.concat({list.heap, flatten(b, element)}, 0);
  }
  list.rows = b.update_slice(list.rows, b.expand_dims(row, 0), prepend(index, Shape(row.rank())));
  return list;
}

TensorList scatter(Builder& b, TensorList list, Value indices, Value tensor) {
  const Shape element = without_first(tensor.shape());
  const Dim count = tensor.dim(0);
  const bool is_in_order = counts_from_zero(indices);
  indices = b.require_shape(indices, {count}, "the list of positions");
  if (list.layout.grows) {
    const Dim end =
        is_in_order ? count : b.to_dim(b.max(b.reduce_all(Combiner::Max, indices), -1.0)) + 1;
    list = resize(b, list, max(list.length(), end));
  }
  if (is_in_order && list.length() == count && list.layout.form == Form::Blank) {
    return {join(list.layout, dense_layout(tensor.dtype(), element)), tensor};
  }
  list = accept(b, list, tensor.dtype(), element);
  Value rows = tensor;
  if (list.layout.form == Form::Ragged) {
    rows = equal_rows(b, count, element, list.heap.dim(0));
    list.heap = b.concat({list.heap, flatten(b, tensor)}, 0);
  }
  list.rows = b.scatter_nd(Combiner::Replace, list.rows, b.expand_dims(indices, 1), rows);
  return list;
}

Value read(Builder& b, const TensorList& list, const Dim& index, const ShapePattern& hint) {
  b.require_at_most(index + 1, list.length(), "the position read in a list");
  if (list.layout.form == Form::Blank) {
    return b.full(list.layout.dtype, blank_element_shape(list, hint, false), 0);
  }
  const Value row = b.squeeze(b.slice_axis(list.rows, 0, index, 1), {0});
  if (list.layout.form == Form::Dense) {
    return row;
  }
  const auto entry = [&](int position) { return b.slice_axis(row, 0, position, 1); };
  b.assert_all(b.less_equal(b.integer(kIndex, 0), entry(0)),
               "an element of a list is read before it is written");
  Shape shape;
  for (const std::optional<Dim>& extent : extents_of(list.layout)) {
    shape.push_back(extent ? *extent
                           : b.to_dim(entry(static_cast<int>(shape.size()) + 1), kNotNegative));
  }
  return b.reshape(b.slice_axis(list.heap, 0, b.to_dim(entry(0), kNotNegative), product(shape)),
                   shape);
}

TensorList gather(Builder& b, TensorList list, Value indices) {
  if (indices.rank() != 1) {
    fail("the positions in a list must be a vector, not {}", indices.type().to_string());
  }
  list.rows = counts_from_zero(indices) ? b.slice_axis(list.rows, 0, 0, indices.dim(0))
                                        : b.gather(list.rows, indices);
  return list;
}

Value stack(Builder& b, const TensorList& list, const ShapePattern& hint) {
  if (list.layout.form == Form::Blank) {
    const Shape element = blank_element_shape(list, hint, list.length() == 0);
    return b.full(list.layout.dtype, prepend(list.length(), element), 0);
  }
  return list.layout.form == Form::Dense ? list.rows : stack_ragged(b, list, hint);
}

Values concatenate(Builder& b, const TensorList& list, const ShapePattern& hint) {
  if (list.layout.form == Form::Ragged) {
    return concatenate_ragged(b, list, hint);
  }
  const Value stacked = stack(b, list, hint);
  if (stacked.rank() < 2) {
    fail("a list of scalars cannot be concatenated");
  }
  Shape shape = without_first(stacked.shape());
  const Value lengths = b.broadcast(b.from_dim(shape[0], kIndex), {list.length()});
  shape[0] = shape[0] * list.length();
  return {b.reshape(stacked, shape), lengths};
}

}  // namespace kiln

#include "emit/tflite/ops/indexing.h"

#include <cmath>
#include <numeric>

#include "emit/tflite/ops/arithmetic.h"
#include "emit/tflite/ops/movement.h"
#include "emit/tflite/ops/reductions.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

/// A longer sequence is computed when the model is loaded instead of stored.
constexpr int64_t kLongestStoredIota = 4096;

/// Whether the indices are constants that lie within the extents, whatever those turn out to be.
bool are_in_range(const Tensor& indices, std::span<const Dim> extents) {
  for (int64_t i = 0; indices.constant && i < indices.constant->size(); ++i) {
    const int64_t index = indices.constant->integer_at(i);
    if (index < 0 || index >= extents[i % std::ssize(extents)].bounds().lower) {
      return false;
    }
  }
  return indices.constant.has_value();
}

/// One Int32 position for each vector along the last axis of `indices`, which index axes of
/// `extents`. A vector that is out of range gives `outside`, so that a kernel can fail on it.
Tensor flat_positions(const Tensor& indices, std::span<const Dim> extents, const Dim& outside) {
  Writer& writer = *indices.writer;
  Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  if (extents.empty()) {
    return broadcast(writer.scalar(DType::Int32, 0), shape);
  }
  Shape strides;
  for (size_t axis = 1; axis <= extents.size(); ++axis) {
    strides.push_back(product(extents.subspan(axis)));
  }
  const std::vector<int> last{indices.rank() - 1};
  const Tensor narrow =
      indices.constant ? writer.constant(Array::from_integers(
                             DType::Int32, indices.constant->shape(), indices.constant->integers()))
                       : cast(indices, DType::Int32);
  Tensor positions =
      extents.size() == 1 ? narrow : reduce(narrow * writer.sizes(strides), {Combiner::Sum, last});
  if (!are_in_range(indices, extents)) {
    const Tensor limits = cast(writer.sizes(Shape(extents.begin(), extents.end())), indices.dtype);
    const Tensor is_inside =
        minimum(compare(Builtin::LESS_EQUAL, like(indices, 0), indices), less(indices, limits));
    positions =
        select(reduce(is_inside, {Combiner::Min, last}), positions, writer.sizes({outside}));
  }
  return reshape(positions, shape);
}

/// Combines the rows that have the same number in `segments`.
Tensor combine_segments(Builtin code, const Tensor& rows, const Tensor& segments,
                        const Dim& count) {
  Type type = rows.type();
  type.shape[0] = count;
  return rows.writer->write(code, {rows, segments, rows.writer->sizes({count})}, type);
}

Builtin segment_op(Combiner combiner) {
  switch (combiner) {
    case Combiner::Sum:
      return Builtin::UNSORTED_SEGMENT_SUM;
    case Combiner::Product:
      return Builtin::UNSORTED_SEGMENT_PROD;
    case Combiner::Min:
      return Builtin::UNSORTED_SEGMENT_MIN;
    default:
      return Builtin::UNSORTED_SEGMENT_MAX;
  }
}

/// TFLite cannot scatter into a tensor, so the base's own rows are scattered along with the
/// updates.
Tensor scatter_rows(const Tensor& base, const Tensor& positions, const Tensor& updates,
                    Combiner combiner) {
  Writer& writer = *base.writer;
  const Dim& count = base.shape[0];
  const Tensor rows = concat({base, updates}, 0);
  const Tensor targets = concat({iota(writer, count), positions}, 0);
  if (combiner == Combiner::Replace) {
    const Tensor last = combine_segments(Builtin::UNSORTED_SEGMENT_MAX, iota(writer, rows.shape[0]),
                                         targets, count);
    return take(rows, last, 0);
  }
  if (base.dtype == DType::Int64) {
    if (combiner != Combiner::Sum) {
      fail("TFLite scatters 64-bit integers only to replace or to add");
    }
    return writer.write(Builtin::SCATTER_ND,
                        {reshape(targets, {rows.shape[0], 1}), rows, writer.sizes(base.shape)},
                        base.type());
  }
  const Tensor numbers = base.dtype == DType::Bool ? cast(rows, DType::Int32) : rows;
  const Tensor combined = combine_segments(segment_op(combiner), numbers, targets, count);
  if (!is_float(base.dtype) || combiner == Combiner::Sum || combiner == Combiner::Product) {
    return cast(combined, base.dtype);
  }
  // These kernels start from the last finite number, and pass over NaN.
  const auto is_anywhere = [&](const Tensor& flags) {
    const Tensor ones = cast(flags, DType::Int32);
    return cast(combine_segments(Builtin::UNSORTED_SEGMENT_MAX, ones, targets, count), DType::Bool);
  };
  const Tensor worst = like(rows, combiner == Combiner::Max ? -INFINITY : INFINITY);
  const Tensor extreme =
      select(is_anywhere(compare(Builtin::NOT_EQUAL, rows, worst)), combined, worst);
  return select(is_anywhere(compare(Builtin::NOT_EQUAL, rows, rows)), like(rows, NAN), extreme);
}

}  // namespace

Tensor iota(Writer& writer, const Dim& extent) {
  if (extent.is_constant() && extent.value() <= kLongestStoredIota) {
    Array values(DType::Int32, {extent.value()});
    std::iota(values.values<int32_t>().begin(), values.values<int32_t>().end(), 0);
    return writer.constant(values);
  }
  const Tensor limit = reshape(writer.sizes({extent}), {});
  return writer.write(Builtin::RANGE, {like(limit, 0), limit, like(limit, 1)},
                      {DType::Int32, {extent}});
}

Tensor take(const Tensor& data, const Tensor& indices, int axis, int batch_axes) {
  Shape shape(data.shape.begin(), data.shape.begin() + axis);
  shape.insert(shape.end(), indices.shape.begin() + batch_axes, indices.shape.end());
  shape.insert(shape.end(), data.shape.begin() + axis + 1, data.shape.end());
  return data.writer->write(Builtin::GATHER, {data, indices}, {data.dtype, shape},
                            {.axis = axis, .batch_axes = batch_axes});
}

Tensor gather(const Tensor& data, const Tensor& indices, const op::Gather& gather) {
  const auto indexed = std::span(data.shape).subspan(gather.axis, indices.shape.back().value());
  Shape merged(data.shape.begin(), data.shape.begin() + gather.axis);
  merged.push_back(product(indexed));
  merged.insert(merged.end(), data.shape.begin() + gather.axis + std::ssize(indexed),
                data.shape.end());
  // The kernel checks a plain index itself. Older ones let one batch read from the next.
  const bool is_plain = indexed.size() == 1 && gather.batch_axes == 0 && !indices.constant;
  const Tensor positions =
      is_plain ? reshape(indices, Shape(indices.shape.begin(), indices.shape.end() - 1))
               : flat_positions(indices, indexed, -1);
  return take(reshape(data, merged), positions, gather.axis, gather.batch_axes);
}

Tensor scatter(const Tensor& base, const Tensor& indices, const Tensor& updates,
               Combiner combiner) {
  const auto indexed = std::span(base.shape).first(indices.shape.back().value());
  const Dim width = product(std::span(base.shape).subspan(indexed.size()));
  const Tensor positions = flat_positions(indices, indexed, product(indexed));
  const Dim count = product(positions.shape);
  const Tensor base_rows = reshape(base, {product(indexed), width});
  const Tensor targets = reshape(positions, {count});
  return reshape(scatter_rows(base_rows, targets, reshape(updates, {count, width}), combiner),
                 base.shape);
}

Tensor non_zero(const Tensor& condition, const Dim& count) {
  return reshape(condition.writer->write(Builtin::WHERE, {condition}, {DType::Int64, {count, 1}}),
                 {count});
}

Tensor first_equal(const Tensor& x) {
  const Dim& count = x.shape[0];
  const Tensor positions = iota(*x.writer, count);
  const auto first_of = [&](const Tensor& keys, const Tensor& places) {
    const Tensor groups =
        x.writer->write_several(Builtin::UNIQUE, {keys}, {keys.type(), positions.type()})[1];
    return take(combine_segments(Builtin::UNSORTED_SEGMENT_MIN, places, groups, count), groups, 0);
  };
  if (!is_float(x.dtype)) {
    return first_of(x, positions);
  }
  // A NaN would upset UNIQUE, so it joins the zeros, but is never their first.
  const Tensor is_number = equal(x, x);
  const Tensor firsts = first_of(select(is_number, x, like(x, 0)),
                                 select(is_number, positions, like(positions, INT32_MAX)));
  return select(is_number, firsts, positions);
}

Tensors top_k(const Tensor& x, const Dim& k) {
  Shape shape = x.shape;
  shape.back() = k;
  // A NaN would upset the order of the numbers around it.
  const Tensor keys = is_float(x.dtype) ? select(equal(x, x), x, like(x, -INFINITY)) : x;
  Tensors found =
      x.writer->write_several(Builtin::TOPK_V2, {keys, reshape(x.writer->sizes({k}), {})},
                              {{x.dtype, shape}, {DType::Int32, shape}});
  if (is_float(x.dtype)) {
    found[0] = take(x, found[1], x.rank() - 1, x.rank() - 1);
  }
  return found;
}

}  // namespace kiln::emit_tflite

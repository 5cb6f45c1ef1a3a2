#include "emit/tflite/indexing.h"

#include <numeric>

#include "emit/tflite/arithmetic.h"
#include "emit/tflite/movement.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

/// A longer sequence is computed when the model is loaded instead of stored.
constexpr int64_t kLongestStoredIota = 4096;

/// One position for each vector along the last axis of `indices`, which index axes of `extents`.
Tensor flat_positions(const Tensor& indices, std::span<const Dim> extents) {
  Writer& writer = *indices.writer;
  const Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  if (extents.empty()) {
    return broadcast(writer.scalar(DType::Int32, 0), shape);
  }
  const Tensor narrow = cast(indices, DType::Int32);
  if (extents.size() == 1) {
    return reshape(narrow, shape);
  }
  Shape strides;
  for (size_t axis = 1; axis <= extents.size(); ++axis) {
    strides.push_back(product(extents.subspan(axis)));
  }
  return writer.write(Builtin::SUM,
                      {narrow * writer.sizes(strides), writer.sizes({indices.rank() - 1})},
                      {DType::Int32, shape});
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
  return cast(combine_segments(segment_op(combiner), numbers, targets, count), base.dtype);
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
  return take(reshape(data, merged), flat_positions(indices, indexed), gather.axis,
              gather.batch_axes);
}

Tensor scatter(const Tensor& base, const Tensor& indices, const Tensor& updates,
               Combiner combiner) {
  const auto indexed = std::span(base.shape).first(indices.shape.back().value());
  const Dim width = product(std::span(base.shape).subspan(indexed.size()));
  const Tensor positions = flat_positions(indices, indexed);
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

Tensors top_k(const Tensor& x, const Dim& k) {
  Shape shape = x.shape;
  shape.back() = k;
  return x.writer->write_several(Builtin::TOPK_V2, {x, reshape(x.writer->sizes({k}), {})},
                                 {{x.dtype, shape}, {DType::Int32, shape}});
}

}  // namespace kiln::emit_tflite

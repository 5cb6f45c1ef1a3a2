#include "compose/quantized/narrow_matrix.h"

#include "graph/narrow_weights.h"

namespace kiln {

std::optional<NarrowMatrix> NarrowMatrix::pack(const Stored& stored) {
  if (stored.outputs == 0 || !has_narrow_layout(stored.depth, stored.scales.shape()[1])) {
    return std::nullopt;
  }
  NarrowMatrix matrix;
  if (stored.zero_points.size() > 0 || !stored.is_signed) {
    Array lowered(DType::Int8, stored.scales.shape());
    bool is_needed = false;
    for (int64_t i = 0; i < lowered.size(); ++i) {
      const int64_t given = stored.zero_points.size() > 0 ? stored.zero_points.integer_at(i) : 0;
      if (given < INT8_MIN / 2 || given > INT8_MAX) {
        return std::nullopt;
      }
      const int64_t point = given - (stored.is_signed ? 0 : 1 << (stored.bits - 1));
      lowered.set_integer(i, point);
      is_needed = is_needed || point != 0;
    }
    matrix.zero_points_ = is_needed ? std::optional(pack_narrow_blocks(lowered)) : std::nullopt;
  }
  matrix.op_ = {stored.bits, stored.outputs};
  matrix.depth_ = stored.depth;
  matrix.words_ = pack_narrow_words(matrix.op_, stored.depth, stored.bytes, stored.is_signed);
  matrix.scales_ = pack_narrow_blocks(stored.scales);
  return matrix;
}

Value NarrowMatrix::with_depth(Builder& b, Value x) const {
  Shape shape = x.shape();
  shape.back() = depth_;
  return b.require_shape(x, shape, "an operand of a matrix product");
}

Value NarrowMatrix::product(Builder& b, Value x) const {
  Values inputs{with_depth(b, x), b.constant(words_), b.constant(scales_)};
  if (zero_points_) {
    inputs.push_back(b.constant(*zero_points_));
  }
  return b.append(op_, std::move(inputs))[0];
}

Value NarrowMatrix::integer_product(Builder& b, Value x) const {
  return b.append(op_, {with_depth(b, x), b.constant(words_)})[0];
}

Value NarrowMatrix::totals(Builder& b) const {
  return b.constant(narrow_totals(op_, words_, &scales_));
}

Value NarrowMatrix::integer_totals(Builder& b) const {
  return b.constant(narrow_totals(op_, words_, nullptr));
}

Value NarrowMatrix::rows(Builder& b, Value ids) const {
  b.assert_all(
      b.logical_and(b.greater_equal(ids, b.scalar_like(ids, 0)),
                    b.less(b.cast(ids, DType::Int64), b.integer(DType::Int64, op_.columns))),
      fmt::format("an index is out of range for a table of {} rows", op_.columns));
  const Value panels = b.binary(BinaryKind::FloorDiv, ids, b.scalar_like(ids, kNarrowPanel));
  const Value columns = b.binary(BinaryKind::FloorMod, ids, b.scalar_like(ids, kNarrowPanel));
  // As [ids, words or blocks, 1].
  const auto pick = [&](const Array& packed) {
    return b.gather(b.gather(b.constant(packed), panels), b.expand_dims(columns, 1), 2, 1);
  };
  std::vector<int64_t> raisings(32 / op_.bits);
  for (int position = 0; position < std::ssize(raisings); ++position) {
    raisings[position] = 32 - op_.bits - narrow_shift(op_.bits, position);
  }
  const Value raised =
      b.binary(BinaryKind::ShiftLeft, b.bitcast(pick(words_), DType::Int32),
               b.constant(Array::from_integers(DType::Int32, {std::ssize(raisings)}, raisings)));
  const Value whole =
      b.binary(BinaryKind::ShiftRight, raised, b.scalar_like(raised, 32 - op_.bits));
  const int64_t blocks = scales_.shape()[1];
  Value steps = b.reshape(b.cast(whole, DType::Float32), {ids.dim(0), blocks, depth_ / blocks});
  if (zero_points_) {
    steps = b.sub(steps, b.cast(pick(*zero_points_), DType::Float32));
  }
  return b.reshape(b.mul(steps, b.cast(pick(scales_), DType::Float32)), {ids.dim(0), depth_});
}

}  // namespace kiln

#include "compose/ops/matrices.h"

#include "compose/ops/indexing.h"

namespace kiln {
namespace {

constexpr DType kIndex = DType::Int64;

/// Where the diagonals of a band lie in a matrix, and in their packed form.
class Band {
 public:
  Band(Builder& b, Value matrices, const Diagonals& diagonals)
      : b_(b), rows_(matrices.dim(-2)), columns_(matrices.dim(-1)), diagonals_(diagonals) {
    if (diagonals.lower > diagonals.upper) {
      fail("the lower diagonal {} lies above the upper one, {}", diagonals.lower, diagonals.upper);
    }
    if (diagonals.lower < 0) {
      b.require_at_most(1 - Dim(diagonals.lower), rows_, "the lower diagonal's row and the rows");
    }
    if (diagonals.upper > 0) {
      b.require_at_most(Dim(diagonals.upper) + 1, columns_,
                        "the upper diagonal's column and the columns");
    }
  }

  Dim count() const { return Dim(diagonals_.upper) - diagonals_.lower + 1; }
  Dim longest() const {
    return min(rows_ + min(diagonals_.upper, 0), columns_ - max(diagonals_.lower, 0));
  }
  Shape packed_shape(Value matrices) const {
    Shape shape(matrices.shape().begin(), matrices.shape().end() - 2);
    if (count() != 1) {
      shape.push_back(count());
    }
    shape.push_back(longest());
    return shape;
  }

  Value length(Value diagonal) const {
    return b_.min(b_.add(b_.from_dim(rows_, kIndex), b_.min(diagonal, 0)),
                  b_.sub(b_.from_dim(columns_, kIndex), b_.max(diagonal, 0)));
  }

  /// Where a diagonal starts within its packed row.
  Value offset(Value diagonal) const {
    const Value zero = b_.integer(kIndex, 0);
    const Value slack = b_.sub(b_.from_dim(longest(), kIndex), length(diagonal));
    const Value above = diagonals_.align_upper_left ? zero : slack;
    const Value below = diagonals_.align_lower_left ? zero : slack;
    const Value off_main = b_.select(b_.less(diagonal, zero), below, above);
    return b_.select(b_.equal(diagonal, zero), b_.min(above, below), off_main);
  }

 private:
  Builder& b_;
  Dim rows_;
  Dim columns_;
  Diagonals diagonals_;
};

/// Column minus row, for each element of a matrix.
Value diagonal_numbers(Builder& b, const Dim& rows, const Dim& columns) {
  return b.sub(b.iota(kIndex, columns), iota_column(b, kIndex, rows, 1));
}

Value is_within(Builder& b, Value x, Value lowest, Value highest) {
  return b.logical_and(b.less_equal(lowest, x), b.less_equal(x, highest));
}

/// Reads the axes of `x` from `first_axis` on as one, at `positions` where `valid`, else `other`.
Value gather_or(Builder& b, Value x, int first_axis, Value positions, Value valid, Value other) {
  Shape flat(x.shape().begin(), x.shape().begin() + first_axis);
  flat.push_back(product(std::span(x.shape()).subspan(first_axis)));
  const Value safe = b.select(valid, positions, b.integer(kIndex, 0));
  return choose(b, valid, b.gather(b.reshape(x, flat), safe, -1), other);
}

}  // namespace

Value matrix_diag(Builder& b, Value diagonal) {
  const Dim& extent = diagonal.dim(-1);
  const Value on_diagonal = b.equal(diagonal_numbers(b, extent, extent), b.integer(kIndex, 0));
  return choose(b, on_diagonal, b.expand_dims(diagonal, -2), zero_of(b, diagonal));
}

Value matrix_set_diag(Builder& b, Value x, Value values, const Diagonals& diagonals) {
  const Band band(b, x, diagonals);
  values = b.require_shape(values, band.packed_shape(x), "the diagonals");
  const Value diagonal = diagonal_numbers(b, x.dim(-2), x.dim(-1));
  const Value upper = b.integer(kIndex, diagonals.upper);
  const Value along = b.min(b.iota(kIndex, x.dim(-1)), iota_column(b, kIndex, x.dim(-2), 1));
  const Value row_start = b.mul(b.sub(upper, diagonal), b.from_dim(band.longest(), kIndex));
  const Value positions = b.add(row_start, b.add(along, band.offset(diagonal)));
  const Value in_band = is_within(b, diagonal, b.integer(kIndex, diagonals.lower), upper);
  return b.with_quantization(gather_or(b, values, x.rank() - 2, positions, in_band, x),
                             x.type().quantization);
}

Value matrix_diag_part(Builder& b, Value x, const Diagonals& diagonals, Value fill) {
  const Band band(b, x, diagonals);
  const Value diagonal =
      b.sub(b.integer(kIndex, diagonals.upper), iota_column(b, kIndex, band.count(), 1));
  const Value along = b.sub(b.iota(kIndex, band.longest()), band.offset(diagonal));
  const Value row = b.sub(along, b.min(diagonal, 0));
  const Value column = b.add(along, b.max(diagonal, 0));
  const Value positions = b.add(b.mul(row, b.from_dim(x.dim(-1), kIndex)), column);
  const Value valid = is_within(b, along, b.integer(kIndex, 0), b.sub(band.length(diagonal), 1));
  const Value packed = gather_or(b, x, x.rank() - 2, positions, valid, fill ? fill : zero_of(b, x));
  return b.reshape(packed, band.packed_shape(x));
}

Value matrix_band_part(Builder& b, Value x, Value lower, Value upper) {
  const Value diagonal = diagonal_numbers(b, x.dim(-2), x.dim(-1));
  const auto keeps = [&](Value distance, Value limit) {
    limit = b.reshape(b.cast(limit, kIndex), {});
    return b.logical_or(b.less(limit, b.integer(kIndex, 0)), b.less_equal(distance, limit));
  };
  const Value in_band =
      b.logical_and(keeps(b.unary(UnaryKind::Neg, diagonal), lower), keeps(diagonal, upper));
  return choose(b, in_band, x, zero_of(b, x));
}

}  // namespace kiln

// Linear systems, by Gauss-Jordan elimination with partial pivoting, or by substitution. Models
// hold them for small matrices, such as homographies and camera poses.

#include "compose/ops/activations.h"
#include "compose/ops/indexing.h"
#include "compose/ops/matrices.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

constexpr DType kIndex = DType::Int64;

/// What elimination carries from one column to the next.
enum Carried : uint8_t { Column, Augmented, Determinant, Regular };

Values eliminate_column(Builder& b, const Values& state) {
  const Value k = state[Column];
  Value matrix = state[Augmented];
  const Value one = b.scalar_like(matrix, 1);
  const Value rows = b.iota(kIndex, matrix.dim(-2));
  const Value sizes = b.select(b.less(rows, k), b.scalar_like(matrix, -1),
                               b.unary(UnaryKind::Abs, b.gather(matrix, k, -1)));
  const Value best = b.arg_reduce(Combiner::Max, sizes, -1);
  const Value best_row = b.expand_dims(best, -1);
  const Value is_current = b.equal(rows, k);
  const Value source = b.select(is_current, best_row, b.select(b.equal(rows, best_row), k, rows));
  matrix = b.gather(matrix, source, -2, matrix.rank() - 2);

  const Value pivot_row = b.gather(matrix, k, -2);
  const Value pivot = b.gather(pivot_row, k, -1);
  const Value is_usable = b.cast(pivot, DType::Bool);
  const Value divisor = b.expand_dims(b.select(is_usable, pivot, one), -1);
  const Value unit_row = b.expand_dims(b.div(pivot_row, divisor), -2);
  const Value cleared = b.sub(matrix, b.mul(b.expand_dims(b.gather(matrix, k, -1), -1), unit_row));
  const Value factor = b.select(b.equal(best, k), pivot, b.unary(UnaryKind::Neg, pivot));
  return {b.add(k, 1), b.select(b.expand_dims(is_current, -1), unit_row, cleared),
          b.mul(state[Determinant], factor), b.logical_and(state[Regular], is_usable)};
}

/// Reduces the square matrices at the left of `augmented` to the identity.
Values eliminate(Builder& b, Value augmented) {
  const Value count = b.from_dim(augmented.dim(-2), kIndex);
  const Shape batch(augmented.shape().begin(), augmented.shape().end() - 2);
  return b.while_loop(
      {b.integer(kIndex, 0), augmented, b.full(augmented.dtype(), batch, 1),
       b.full(DType::Bool, batch, 1)},
      [&](const Values& state) { return b.less(state[Column], count); },
      [&](const Values& state) { return eliminate_column(b, state); });
}

Value square_matrices(Builder& b, Value x) {
  b.require_equal(x.dim(-2), x.dim(-1), "the rows and the columns of a square matrix");
  return x;
}

/// Solves triangular systems one row at a time, and reads nothing beyond the diagonal. Unlike in
/// elimination, a row never meets those that come after it, so it cannot take NaN from them.
Value substitute(Builder& b, Value matrices, Value targets, bool is_lower) {
  b.assert_all(b.cast(matrix_diag_part(b, matrices), DType::Bool), "a matrix is not invertible");
  const Value count = b.from_dim(matrices.dim(-1), kIndex);
  const Value rows = iota_column(b, kIndex, matrices.dim(-1), 1);
  const auto solve_row = [&](const Values& state) -> Values {
    const Value k = is_lower ? state[0] : b.sub(b.sub(count, 1), state[0]);
    const Value place = b.expand_dims(k, 0);
    const Value column = b.gather(matrices, place, -1);
    const Value row = b.div(b.gather(state[1], place, -2), b.gather(column, place, -2));
    const Value is_open = is_lower ? b.less(k, rows) : b.less(rows, k);
    const Value others = b.select(is_open, b.sub(state[1], b.mul(column, row)), state[1]);
    return {b.add(state[0], 1), b.select(b.equal(rows, k), row, others)};
  };
  return b.while_loop(
      {b.integer(kIndex, 0), targets}, [&](const Values& state) { return b.less(state[0], count); },
      solve_row)[1];
}

/// The matrices and the targets of a system, with their leading axes broadcast.
Values both_sides(Builder& b, const SourceNode& node, Value matrices, Value targets) {
  matrices =
      square_matrices(b, node.flag("adjoint", false) ? b.move_axis(matrices, -1, -2) : matrices);
  b.require_equal(targets.dim(-2), matrices.dim(-2), "the rows of a system's two sides");
  // Only the shape of this sum is used.
  Shape shape = b.add(b.reduce(Combiner::Sum, matrices, {-1}, true), targets).shape();
  targets = b.broadcast(targets, shape);
  shape.back() = matrices.dim(-1);
  return {b.broadcast(matrices, shape), targets};
}

/// The solution of `matrices` * x = `targets`.
Value solve(Builder& b, const SourceNode& node, Value matrices, Value targets) {
  return widened(b, b.concat(both_sides(b, node, matrices, targets), -1), [&](Value augmented) {
    const Values reduced = eliminate(b, augmented);
    b.assert_all(reduced[Regular], "a matrix is not invertible");
    return b.slice_axis(reduced[Augmented], -1, matrices.dim(-1), targets.dim(-1));
  });
}

Value matrix_solve(Builder& b, const SourceNode& node) {
  return solve(b, node, node.input(0), node.input(1));
}

Value triangular_solve(Builder& b, const SourceNode& node) {
  const Values sides = both_sides(b, node, node.input(0), node.input(1));
  const bool is_lower = node.flag("lower", true) != node.flag("adjoint", false);
  return widened(b, sides[1], [&](Value targets) {
    return substitute(b, b.cast(sides[0], targets.dtype()), targets, is_lower);
  });
}

Value inverse(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  return solve(b, node, x, matrix_diag(b, b.full(x.dtype(), {x.dim(-1)}, 1)));
}

Value determinant(Builder& b, const SourceNode& node) {
  return widened(b, square_matrices(b, node.input(0)),
                 [&](Value x) { return eliminate(b, x)[Determinant]; });
}

}  // namespace

OpRows solver_ops() {
  return {
      {"MatrixDeterminant", determinant},
      {"MatrixInverse", inverse},
      {"MatrixSolve", matrix_solve},
      {"MatrixTriangularSolve", triangular_solve},
  };
}

}  // namespace kiln::tf

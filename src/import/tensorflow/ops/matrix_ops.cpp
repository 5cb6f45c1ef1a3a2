// Matrix products, diagonals and bands.

#include "compose/ops/complex.h"
#include "compose/ops/einsum.h"
#include "compose/ops/matrices.h"
#include "compose/ops/slicing.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

Value multiply(Builder& b, Value x, Value y, bool transpose_x, bool transpose_y) {
  return bilinear(b, x, y, [&](Value left, Value right) {
    return b.matmul(left, right, transpose_x, transpose_y);
  });
}

Value matmul(Builder& b, const SourceNode& node) {
  Values operands = node.inputs(0, 2);
  for (Value& operand : operands) {
    if (operand.rank() != 2) {
      fail("expected a matrix, not a tensor of shape {}", shape_string(operand.shape()));
    }
    operand = node.op() == "SparseMatMul" ? b.cast(operand, DType::Float32) : operand;
  }
  return multiply(b, operands[0], operands[1], node.flag("transpose_a", false),
                  node.flag("transpose_b", false));
}

Value batch_matmul(Builder& b, const SourceNode& node) {
  const bool adjoint_x = node.flag("adj_x", false);
  const bool adjoint_y = node.flag("adj_y", false);
  const auto operand = [&](int index, bool adjoint) {
    const Value x = b.cast(node.input(index), node.dtype("Tout", node.input(index).dtype()));
    return adjoint ? conjugate(b, x) : x;
  };
  const Value x = operand(0, adjoint_x);
  return multiply(b, x, operand(1, adjoint_y), adjoint_x, adjoint_y);
}

Value einsum_op(Builder& b, const SourceNode& node) {
  return einsum(b, node.text("equation"), node.inputs());
}

Value diag(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  Shape doubled = x.shape();
  doubled.insert(doubled.end(), x.shape().begin(), x.shape().end());
  return b.reshape(matrix_diag(b, flatten(b, x)), doubled);
}

Value diag_part(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const Shape half(x.shape().begin(), x.shape().begin() + (x.rank() / 2));
  Shape doubled = half;
  doubled.insert(doubled.end(), half.begin(), half.end());
  const Value square =
      b.reshape(b.require_shape(x, doubled, "the input"), {product(half), product(half)});
  return b.reshape(matrix_diag_part(b, square), half);
}

/// The first version of each diagonal op has no input `k`, and the second has no `align`.
Diagonals diagonals_of(Builder& b, const SourceNode& node, int input) {
  if (node.input_count() <= input) {
    return {};
  }
  const std::vector<int64_t> k = b.require_integers(node.input(input), "the diagonal numbers");
  if (k.empty() || k.size() > 2) {
    fail("expected one or two diagonal numbers, not {}", k.size());
  }
  const std::string align =
      node.text("align", node.op().ends_with("V3") ? "RIGHT_LEFT" : "LEFT_LEFT");
  return {k.front(), k.back(), align.starts_with("LEFT"), align.ends_with("LEFT")};
}

Value main_diagonal_matrix(Builder& b, const SourceNode& node) {
  return matrix_diag(b, node.input(0));
}

Value banded_matrix(Builder& b, const SourceNode& node) {
  const Value values = node.input(0);
  const Diagonals diagonals = diagonals_of(b, node, 1);
  const Dim rows = b.to_dim(node.input(2), {.lower = -1});
  const Dim columns = b.to_dim(node.input(3), {.lower = -1});
  // An extent of -1 is the least that holds the diagonals. Two of them ask for a square.
  const Dim least_rows = values.dim(-1) - min(diagonals.upper, 0);
  const Dim least_columns = values.dim(-1) + max(diagonals.lower, 0);
  const Dim square = is_less(max(rows, columns), 0) * max(least_rows, least_columns);
  const auto extent = [&](const Dim& given, const Dim& least) {
    return given + is_less(given, 0) * (max(least, square) + 1);
  };
  const int batch_axes =
      normalize_axis(diagonals.lower == diagonals.upper ? -1 : -2, values.rank());
  Shape shape(values.shape().begin(), values.shape().begin() + batch_axes);
  shape.insert(shape.end(), {extent(rows, least_rows), extent(columns, least_columns)});
  return matrix_set_diag(b, b.broadcast(node.input(4), shape), values, diagonals);
}

Value diagonals_of_matrix(Builder& b, const SourceNode& node) {
  return matrix_diag_part(b, node.input(0), diagonals_of(b, node, 1),
                          node.input_count() > 2 ? node.input(2) : Value{});
}

Value set_diagonals(Builder& b, const SourceNode& node) {
  return matrix_set_diag(b, node.input(0), node.input(1), diagonals_of(b, node, 2));
}

Value band_part(Builder& b, const SourceNode& node) {
  return matrix_band_part(b, node.input(0), node.input(1), node.input(2));
}

}  // namespace

OpRows matrix_ops() {
  return {
      {"BatchMatMul", batch_matmul},
      {"BatchMatMulV2", batch_matmul},
      {"BatchMatMulV3", batch_matmul},
      {"Diag", diag},
      {"DiagPart", diag_part},
      {"Einsum", einsum_op},
      {"MatMul", matmul},
      {"MatrixBandPart", band_part},
      {"MatrixDiag", main_diagonal_matrix},
      {"MatrixDiagPart", diagonals_of_matrix},
      {"MatrixDiagPartV2", diagonals_of_matrix},
      {"MatrixDiagPartV3", diagonals_of_matrix},
      {"MatrixDiagV2", banded_matrix},
      {"MatrixDiagV3", banded_matrix},
      {"MatrixSetDiag", set_diagonals},
      {"MatrixSetDiagV2", set_diagonals},
      {"MatrixSetDiagV3", set_diagonals},
      {"SparseMatMul", matmul},
  };
}

}  // namespace kiln::tf

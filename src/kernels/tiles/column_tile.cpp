#include "kernels/tiles/column_tile.h"

namespace kiln::kernels {
namespace {

/// By row and column.
using Sums = std::vector<std::vector<loops::Variable>>;

/// What one dot takes of a row or of a column.
Expr load_operand(loops::Type type, const plan::Encoding& encoding, Expr address) {
  loops::Builder& b = *address.builder;
  if (type.lanes > 1 || encoding != plan::Encoding()) {
    return load_decoded(type, encoding, address);
  }
  // The smallest cores extend a sign in a load only at an offset that takes a register.
  const DType bits = size_of(type.dtype) == 1 ? DType::UInt8 : DType::UInt16;
  return convert(pin(convert(b.load({bits}, address), DType::UInt32)), type.dtype);
}

Expr load_weights(const TileProduct& product, Expr step, int64_t column) {
  const loops::Type type{product.multiply.types.right, product.multiply.depth};
  const int bytes = type.lanes * product.b_encoding.bits(type.dtype) / 8;
  const Expr place = offset(step, column * bytes);
  // Packed weights are aligned, which only the type of a load can say.
  return bytes >= 4 && product.b_encoding == plan::Encoding()
             ? bitcast(step.builder->load({DType::Int32, bytes / 4}, place), type.dtype)
             : load_operand(type, product.b_encoding, place);
}

/// General registers are few, so pins keep each load beside the multiplications that need it. A
/// core with vectors has enough, and would lose its loops without overhead.
Expr in_order(const Target& target, Expr x) {
  return target.is_scalar() ? pin(x) : x;
}

void multiply_step(const Target& target, const TileProduct& product, Expr a, Expr b,
                   const Sums& sums) {
  const Multiply& multiply = product.multiply;
  Exprs columns(sums[0].size());
  for (size_t row = 0; row < sums.size(); ++row) {
    const Expr left =
        load_operand({multiply.types.left, multiply.depth}, {}, offset(a, product.rows[row]));
    for (size_t column = 0; column < columns.size(); ++column) {
      columns[column] = row == 0 ? load_weights(product, b, column) : columns[column];
      const Expr sum = sums[row][column].get();
      sums[row][column].set(in_order(
          target, a.builder->append(loops::Opcode::Dot, sum.type(), {sum, left, columns[column]})));
    }
  }
}

/// How many steps make one turn of the loop, whose own instructions are as slow as any others.
int64_t count_unrolled(const Multiply& multiply, Expr steps) {
  const int64_t count = steps.constant().value_or(1);
  // Of a row. Loads then stay within reach of their registers.
  const int64_t most_bytes = multiply.depth == 1 ? 9 : std::max(20, 2 * multiply.left_bytes());
  int64_t unrolled = most_bytes / multiply.left_bytes();
  while (count % unrolled != 0) {
    --unrolled;
  }
  return unrolled;
}

}  // namespace

std::vector<Exprs> multiply_by_columns(Frame& frame, const TileProduct& product) {
  loops::Builder& b = frame.b;
  const int lanes = product.multiply.lanes;
  const int vectors = static_cast<int>(product.readable.size());
  const auto start_of = [&](int vector) {
    return vector < std::ssize(product.starts) ? product.starts[vector] : Expr{};
  };
  // A start that lies in a vector register is added when the sums have got there too.
  const bool starts_early = frame.target.is_scalar();
  Sums sums(product.rows.size());
  for (auto& row : sums) {
    for (int column = 0; column < vectors * lanes; ++column) {
      const Expr start = starts_early ? start_of(column / lanes) : Expr{};
      row.push_back(b.variable(start ? extract(start, column % lanes) : b.make({DType::Int32}, 0)));
    }
  }

  Exprs extents;
  for (const TileProduct::Depth& depth : product.depth) {
    extents.push_back(depth.steps);
  }
  const TileProduct::Depth& inner = product.depth.back();
  const int64_t unrolled = product.places ? 1 : count_unrolled(product.multiply, inner.steps);
  extents.back() = quotient(inner.steps, unrolled);
  // The weights are packed in the order of the steps, so one pointer runs through them all.
  const loops::Variable right = b.variable(product.b);
  frame.for_each_index(std::span(extents).first(extents.size() - 1), [&](const Exprs& outer) {
    const auto left_at = [&](Expr step) {
      return product.begin_steps(joined(outer, {step}), 0).first;
    };
    const loops::Variable left = b.variable(product.places ? product.a : left_at(b.index(0)));
    b.loop(extents.back(), [&](Expr turn) {
      const Expr a = product.places ? left_at(turn) : in_order(frame.target, left.get());
      const Expr weights = in_order(frame.target, right.get());
      for (int64_t i = 0; i < unrolled; ++i) {
        multiply_step(frame.target, product, offset(a, inner.a_stride * i),
                      offset(weights, inner.b_stride * i), sums);
      }
      left.set(offset(a, inner.a_stride * unrolled));
      right.set(offset(weights, inner.b_stride * unrolled));
    });
  });

  std::vector<Exprs> result(sums.size());
  for (size_t row = 0; row < sums.size(); ++row) {
    for (int vector = 0; vector < vectors; ++vector) {
      Expr whole = b.make({DType::Int32, lanes}, 0);
      for (int lane = 0; lane < lanes; ++lane) {
        whole = insert(whole, lane, sums[row][(vector * lanes) + lane].get());
      }
      result[row].push_back(!starts_early && start_of(vector) ? whole + start_of(vector) : whole);
    }
  }
  return result;
}

}  // namespace kiln::kernels

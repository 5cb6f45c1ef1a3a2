#include "kernels/column_tile.h"

namespace kiln::kernels {
namespace {

/// By row and column.
using Sums = std::vector<std::vector<loops::Variable>>;

/// The weights of each column, for one step.
Exprs load_columns(const TileProduct& product, Expr address) {
  const Multiply& multiply = product.multiply;
  const loops::Type type{multiply.types.right, multiply.depth};
  const int bytes = multiply.depth * product.b_encoding.bits(type.dtype) / 8;
  Exprs columns;
  for (size_t column = 0; column < product.readable.size() * multiply.lanes; ++column) {
    const Expr place = offset(address, column * bytes);
    // Packed weights are aligned, which only the type of a load can say.
    columns.push_back(
        product.b_encoding == plan::Encoding()
            ? bitcast(address.builder->load({DType::Int32, bytes / 4}, place), type.dtype)
            : load_decoded(type, product.b_encoding, place));
  }
  return columns;
}

void multiply_step(const TileProduct& product, Expr a, Expr b, const Sums& sums) {
  loops::Builder& builder = *a.builder;
  const Exprs columns = load_columns(product, b);
  for (size_t row = 0; row < sums.size(); ++row) {
    const Expr left = builder.load({product.multiply.types.left, product.multiply.depth},
                                   offset(a, product.rows[row]));
    for (size_t column = 0; column < columns.size(); ++column) {
      const Expr sum = sums[row][column].get();
      sums[row][column].set(
          builder.append(loops::Opcode::Dot, sum.type(), {sum, left, columns[column]}));
    }
  }
}

/// How many steps make one turn of the loop. Its own instructions are as slow as any others.
int64_t count_unrolled(Expr steps) {
  constexpr int64_t kMostUnrolled = 4;
  int64_t unrolled = steps.constant() ? kMostUnrolled : 1;
  while (steps.constant().value_or(1) % unrolled != 0) {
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
  const int64_t unrolled = product.places ? 1 : count_unrolled(inner.steps);
  extents.back() = quotient(inner.steps, unrolled);
  frame.for_each_index(extents, [&](Exprs index) {
    index.back() = index.back() * unrolled;
    const auto [left, right] = product.begin_steps(index, unrolled);
    for (int64_t i = 0; i < unrolled; ++i) {
      multiply_step(product, offset(left, inner.a_stride * i), offset(right, inner.b_stride * i),
                    sums);
    }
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

#include "kernels/multiply_tile.h"

#include <algorithm>
#include <numeric>

namespace kiln::kernels {
namespace {

/// One step: a row of b against one element from each row of a.
void multiply_step(loops::Builder& builder, const TileProduct& product, Expr a, Expr b,
                   const std::vector<std::vector<loops::Variable>>& sums) {
  const Multiply& multiply = product.multiply;
  const loops::Type type{multiply.types.sums, multiply.lanes};
  const loops::Type right{multiply.types.right, multiply.lanes * multiply.depth};
  const int vector_bytes = right.lanes * product.b_encoding.bits(right.dtype) / 8;
  Exprs weights;
  for (size_t vector = 0; vector < product.readable.size(); ++vector) {
    weights.push_back(load_decoded(right, product.b_encoding, offset(b, vector * vector_bytes),
                                   product.readable[vector]));
  }
  for (size_t row = 0; row < product.rows.size(); ++row) {
    // Narrow elements are loaded and repeated a whole dot at a time.
    const Expr element =
        splat(builder.load({type.dtype}, offset(a, product.rows[row])), type.lanes);
    for (size_t vector = 0; vector < weights.size(); ++vector) {
      const loops::Variable& sum = sums[row][vector];
      sum.set(multiply_once(multiply, sum.get(), element, weights[vector]));
    }
  }
}

}  // namespace

Expr multiply_once(const Multiply& multiply, Expr sums, Expr left, Expr right) {
  if (multiply.depth == 1) {
    return multiply_add(left, right, sums);
  }
  return sums.builder->append(loops::Opcode::Dot, sums.type(),
                              {sums, bitcast(left, multiply.types.left), right});
}

std::vector<Exprs> multiply_tile(Frame& frame, const TileProduct& product) {
  const loops::Type type{product.multiply.types.sums, product.multiply.lanes};
  loops::Builder& builder = frame.b;
  std::vector<std::vector<loops::Variable>> sums(product.rows.size());
  for (auto& row : sums) {
    for (size_t vector = 0; vector < product.readable.size(); ++vector) {
      row.push_back(builder.variable(builder.make(type, 0)));
    }
  }
  Exprs extents;
  for (const TileProduct::Depth& depth : product.depth) {
    extents.push_back(depth.steps);
  }

  // A small tile has too few multiplications to hide its loop's own instructions behind.
  constexpr size_t kSmallTile = 16;
  int64_t unrolled = 1;
  if (const auto steps = extents.back().constant();
      steps && frame.target.vector_bytes >= 16 && sums.size() * sums[0].size() <= kSmallTile) {
    unrolled = *steps <= 4 ? std::max<int64_t>(*steps, 1) : std::gcd(*steps, 4);
  }
  Exprs counts = extents;
  counts.back() = quotient(extents.back(), unrolled);

  frame.for_each_index(counts, [&](Exprs index) {
    index.back() = index.back() * unrolled;
    Expr a = product.a;
    Expr b = product.b;
    Expr step = builder.index(0);
    for (size_t axis = 0; axis < index.size(); ++axis) {
      a = offset(a, index[axis] * product.depth[axis].a_stride);
      b = offset(b, index[axis] * product.depth[axis].b_stride);
      step = (step * extents[axis]) + index[axis];
    }
    for (int64_t line = 0; product.ahead && line < product.ahead_stride * unrolled;
         line += kCacheLine) {
      builder.prefetch(offset(offset(product.ahead, step * product.ahead_stride), line), 2);
    }
    const TileProduct::Depth& inner = product.depth.back();
    for (int64_t i = 0; i < unrolled; ++i) {
      multiply_step(builder, product, offset(a, inner.a_stride * i), offset(b, inner.b_stride * i),
                    sums);
    }
  });

  std::vector<Exprs> result(sums.size());
  for (size_t row = 0; row < sums.size(); ++row) {
    for (const loops::Variable& sum : sums[row]) {
      result[row].push_back(sum.get());
    }
  }
  return result;
}

}  // namespace kiln::kernels

#include "kernels/tiles/multiply_tile.h"

#include <algorithm>
#include <numeric>

#include "kernels/tiles/column_tile.h"
#include "kernels/tiles/lane_tile.h"

namespace kiln::kernels {
namespace {

/// How many vectors of a row of b are loaded ahead. Each instruction reads the others for itself.
int64_t weights_in_registers(const Target& target, const TileProduct& product) {
  const int64_t rows = std::ssize(product.rows);
  const int64_t vectors = std::ssize(product.readable);
  if (!target.has_memory_operands || product.multiply.cost.registers == 0 ||
      (rows > 1 && product.b_encoding != plan::Encoding())) {
    return vectors;
  }
  const int64_t taken = (rows * vectors) + 1 + product.multiply.cost.registers;
  return rows == 1 ? 0 : std::clamp<int64_t>(target.vector_registers - taken, 0, vectors);
}

/// One step: a row of b against one element from each row of a.
void multiply_step(Frame& frame, const TileProduct& product, Expr a, Expr b,
                   const std::vector<std::vector<loops::Variable>>& sums, bool is_pair) {
  const Multiply& multiply = product.multiply;
  const loops::Type right{storage_type(multiply.types.right), multiply.lanes * multiply.depth};
  const int vector_bytes = right.lanes * product.b_encoding.bits(right.dtype) / 8;
  const auto load_weights = [&](size_t vector) {
    return load_decoded(right, product.b_encoding, offset(b, vector * vector_bytes),
                        product.readable[vector]);
  };
  const size_t vectors = product.readable.size();
  Exprs weights;
  while (std::ssize(weights) < weights_in_registers(frame.target, product)) {
    weights.push_back(load_weights(weights.size()));
  }
  // One product at a time, where each needs a register until it is added.
  const auto in_order = [&](Expr x) { return multiply.cost.registers > 0 ? pin(x) : x; };
  for (size_t row = 0; row < product.rows.size(); ++row) {
    // Narrow elements are loaded and repeated a whole dot at a time.
    const Expr place = offset(a, product.rows[row]);
    const DType step = multiply.widens() ? multiply.types.left : multiply.types.sums;
    Expr element = is_pair
                       ? bitcast(splat(frame.b.load({DType::Float64}, place), multiply.lanes / 2),
                                 multiply.types.sums)
                       : splat(frame.b.load({step}, place), multiply.lanes);
    for (size_t vector = 0; vector < vectors; ++vector) {
      element = vector > 0 ? in_order(element) : element;
      const Expr factor = vector < weights.size() ? weights[vector] : load_weights(vector);
      const loops::Variable& sum = sums[row][vector];
      sum.set(in_order(multiply_once(multiply, sum.get(), element, factor)));
    }
  }
}

/// A small tile has too few multiplications to hide its loop's own instructions behind.
int64_t count_unrolled(const Target& target, const TileProduct& product, Expr steps) {
  constexpr int64_t kSmallTile = 16;
  constexpr int64_t kMostUnrolled = 4;
  const int64_t tile = std::ssize(product.rows) * std::ssize(product.readable);
  const std::optional<int64_t> count = steps.constant();
  if (!count || target.is_scalar() || target.loads_first || tile > kSmallTile) {
    return 1;
  }
  if (*count <= kMostUnrolled) {
    return std::max<int64_t>(*count, 1);
  }
  // Where each takes a second instruction and a register, half as many are enough, and more spill.
  if (product.multiply.cost.registers > 0 && tile > kSmallTile / 2) {
    return 1;
  }
  // A processor fetches ahead for a load only while it moves by less than this.
  constexpr int64_t kLostStride = 2048;
  const int64_t stride = product.depth.back().b_stride.constant().value_or(0);
  int64_t unrolled = std::gcd(*count, kMostUnrolled);
  while (stride < kLostStride && stride * unrolled >= kLostStride) {
    unrolled /= 2;
  }
  return unrolled;
}

/// Where a vector has no partner, its sums fill half of one.
Exprs add_pairs(const Exprs& vectors) {
  Exprs sums;
  for (size_t i = 0; i < vectors.size(); i += 2) {
    sums.push_back(loops::add_pairs(vectors[i], vectors[std::min(i + 1, vectors.size() - 1)]));
  }
  return sums;
}

}  // namespace

std::pair<Expr, Expr> TileProduct::begin_steps(const Exprs& index, int64_t count) const {
  Expr left = a;
  Expr right = b;
  Expr step = a.builder->index(0);
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const Expr place = places ? load_index(places, index[axis]) : index[axis];
    left = offset(left, place * depth[axis].a_stride);
    right = offset(right, index[axis] * depth[axis].b_stride);
    step = (step * depth[axis].steps) + index[axis];
  }
  for (int64_t line = 0; ahead && line < most_ahead_stride * count; line += kCacheLine) {
    a.builder->prefetch(offset(offset(ahead, step * ahead_stride), line), 2);
  }
  return {left, right};
}

Expr multiply_once(const Multiply& multiply, Expr sums, Expr left, Expr right) {
  if (multiply.depth == 1 && !multiply.widens()) {
    return multiply_add(left, right, sums);
  }
  if (multiply.rows() > 1) {
    right = part(right, 0, multiply.lanes * multiply.depth / multiply.rows());
  }
  left = part(bitcast(left, storage_type(multiply.types.left)), 0, right.lanes());
  return sums.builder->append(multiply.rows() > 1 ? loops::Opcode::BlockDot : loops::Opcode::Dot,
                              sums.type(), {sums, left, right});
}

std::vector<Exprs> multiply_tile(Frame& frame, const TileProduct& product) {
  if (frame.target.has_lane_operands) {
    return multiply_by_lanes(frame, product);
  }
  if (product.multiply.form == Multiply::Form::Columns) {
    return multiply_by_columns(frame, product);
  }
  const loops::Type type{product.multiply.types.sums, product.multiply.lanes};
  loops::Builder& builder = frame.b;
  std::vector<std::vector<loops::Variable>> sums(product.rows.size());
  for (auto& row : sums) {
    for (size_t vector = 0; vector < product.readable.size(); ++vector) {
      const bool has_start = vector < product.starts.size() && product.starts[vector];
      row.push_back(builder.variable(has_start ? product.starts[vector] : builder.make(type, 0)));
    }
  }
  Exprs extents;
  for (const TileProduct::Depth& depth : product.depth) {
    extents.push_back(depth.steps);
  }

  const Expr whole_steps = extents.back() - (product.ends_alone ? 1 : 0);
  const int64_t unrolled = count_unrolled(frame.target, product, whole_steps);
  const auto run_steps = [&](const Exprs& index, int64_t count, bool is_pair) {
    const auto [a, b] = product.begin_steps(index, count);
    const TileProduct::Depth& inner = product.depth.back();
    for (int64_t i = 0; i < count; ++i) {
      multiply_step(frame, product, offset(a, inner.a_stride * i), offset(b, inner.b_stride * i),
                    sums, is_pair);
    }
  };
  frame.for_each_index(std::span(extents).first(extents.size() - 1), [&](const Exprs& outer) {
    builder.loop(quotient(whole_steps, unrolled), [&](Expr i) {
      run_steps(joined(outer, {i * unrolled}), unrolled, product.is_paired);
    });
    if (product.ends_alone) {
      run_steps(joined(outer, {whole_steps}), 1, false);
    }
  });

  std::vector<Exprs> result(sums.size());
  for (size_t row = 0; row < sums.size(); ++row) {
    for (const loops::Variable& sum : sums[row]) {
      result[row].push_back(sum.get());
    }
    result[row] = product.is_paired ? add_pairs(result[row]) : result[row];
  }
  return result;
}

}  // namespace kiln::kernels

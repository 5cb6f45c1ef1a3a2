#pragma once

#include "kernels/frame.h"

namespace kiln::kernels {

/// One register tile of a matrix product. All distances are in bytes.
struct TileProduct {
  /// One loop along the depth. Each of its steps is one multiplication or one dot.
  struct Depth {
    Expr steps;
    Expr a_stride;
    Expr b_stride;
  };

  Multiply multiply;
  /// Whether each step is two, as plan::Tiling::is_paired says. The result has half the vectors.
  bool is_paired = false;
  /// Whether the last step of the innermost loop then has a single float.
  bool ends_alone = false;
  /// From the outermost loop in.
  std::vector<Depth> depth;

  Expr a;
  /// Where each row starts, from `a`.
  Exprs rows;

  plan::Encoding b_encoding;
  Expr b;
  /// For each vector of columns, how many of its lanes may be read; none if all may.
  Exprs readable;
  /// For each vector of columns, what its sums start from. Zero where there is none.
  Exprs starts;

  /// If set, the depth is one loop, and this points to an Int32 for each step, which counts the
  /// strides of `a` to it.
  Expr places;

  /// If set, memory from here on is fetched into the cache, `ahead_stride` of it at each step.
  Expr ahead;
  Expr ahead_stride;
  int64_t most_ahead_stride = 0;

  /// Fetches ahead for `count` steps from `index` on, and gives where `a` and `b` then are.
  std::pair<Expr, Expr> begin_steps(const Exprs& index, int64_t count) const;
};

/// One instruction. `left` is one step of a row in every lane, in the type of the sums. On
/// blocks it is as for a BlockDot, and only the first two columns of `right` count.
Expr multiply_once(const Multiply& multiply, Expr sums, Expr left, Expr right);

/// The inner loop of matrix products, convolutions and Winograd. Gives the sums by row and vector.
std::vector<Exprs> multiply_tile(Frame& frame, const TileProduct& product);

}  // namespace kiln::kernels

#pragma once

#include <map>

#include "kernels/frame.h"
#include "plan/ir/winograd_matrices.h"

namespace kiln::kernels {

/// Finds the rows of a float Winograd tile whose results cannot be trusted.
///
/// Each result is a combination of the tile's sums, in which the inputs outside its own window
/// cancel. They cancel only to the precision of the sums, and NaN and infinity not at all. So a row
/// is doubtful if a sum is not finite, or if one of its pixels is far smaller than the sums. Sizes
/// are taken over all the columns of a panel, since a single result is often small by chance.
class WinogradCheck {
 public:
  /// Begins a tile, of which the first `rows` rows lie within the image.
  WinogradCheck(loops::Builder& b, const plan::WinogradMatrices& matrices, int lanes, Expr rows);

  /// For each vector of columns: each of its sums, and then `end_sums`.
  void take_sum(int y, int x, Expr sum);
  void end_sums();
  /// For each vector of columns and each row: the least absolute value among the row's pixels.
  void take_least(Expr row, Expr least) const;

  void for_each_doubtful_row(FunctionRef<void(Expr)> body) const;

 private:
  Expr least_squares_at(Expr row) const;
  Expr is_doubtful(Expr least_squares) const;

  loops::Builder& b_;
  loops::Type type_;
  int edge_;
  Expr rows_;
  /// By point, the most that the output transform multiplies a sum by.
  std::vector<double> gains_;
  /// The squares of the sums at hand, added up by their gain.
  std::map<double, Expr> squares_;
  /// A vector of the squares that the pixels should reach, then for each row one of those they do.
  Expr totals_;
};

}  // namespace kiln::kernels

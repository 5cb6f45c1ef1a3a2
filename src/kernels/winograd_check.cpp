#include "kernels/winograd_check.h"

#include <algorithm>
#include <cmath>

namespace kiln::kernels {
namespace {

/// How many times as large as a pixel the sums may be. Its error then stays near 1e-4 of its size.
/// On noise, the sums of F(4, 3) are 32 times a typical result and 100 times the least of a row.
constexpr double kLargestRatio = 512;

}  // namespace

WinogradCheck::WinogradCheck(loops::Builder& b, const plan::WinogradMatrices& matrices, int lanes,
                             Expr rows)
    : b_(b),
      type_{DType::Float32, lanes},
      edge_(static_cast<int>(matrices.output.size())),
      rows_(rows),
      gains_(matrices.input.size()),
      totals_(b.stack(int64_t{edge_ + 1} * lanes * size_of(type_.dtype))) {
  for (const std::vector<double>& row : matrices.output) {
    for (size_t point = 0; point < row.size(); ++point) {
      gains_[point] = std::max(gains_[point], std::abs(row[point]));
    }
  }
  const Expr zero = b.make(type_, 0);
  b.store(totals_, zero);
  for (int row = 0; row < edge_; ++row) {
    b.store(least_squares_at(b.index(row)), select(row < rows, zero, HUGE_VAL));
  }
}

void WinogradCheck::take_sum(int y, int x, Expr sum) {
  Expr& total = squares_[gains_[y] * gains_[x]];
  total = total ? multiply_add(sum, sum, total) : sum * sum;
}

void WinogradCheck::end_sums() {
  Expr total = b_.load(squares_.begin()->second.type(), totals_);
  for (const auto& [gain, squares] : squares_) {
    total = multiply_add(squares, std::pow(gain / kLargestRatio, 2), total);
  }
  b_.store(totals_, total);
  squares_.clear();
}

void WinogradCheck::take_least(Expr row, Expr least) const {
  const Expr place = least_squares_at(row);
  b_.store(place, multiply_add(least, least, b_.load(least.type(), place)));
}

void WinogradCheck::for_each_doubtful_row(FunctionRef<void(Expr)> body) const {
  const auto of_row = [&](Expr row) { return b_.load(type_, least_squares_at(row)); };
  // One test clears all the rows of nearly every tile.
  Expr least = of_row(b_.index(0));
  for (int row = 1; row < edge_; ++row) {
    least = minimum(least, of_row(b_.index(row)));
  }
  b_.when(is_doubtful(least), [&] {
    b_.loop(rows_, [&](Expr row) { b_.when(is_doubtful(of_row(row)), [&] { body(row); }); });
  });
}

Expr WinogradCheck::least_squares_at(Expr row) const {
  return offset(totals_, (row + 1) * (type_.lanes * size_of(type_.dtype)));
}

Expr WinogradCheck::is_doubtful(Expr least_squares) const {
  const Expr margin =
      fold_lanes(least_squares - b_.load(type_, totals_), [](Expr a, Expr b) { return a + b; });
  // Sums that are not finite leave NaN or minus infinity.
  return (margin < 0) | is_nan(margin);
}

}  // namespace kiln::kernels

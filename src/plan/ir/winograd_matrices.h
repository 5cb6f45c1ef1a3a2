#pragma once

#include <cstdint>
#include <vector>

namespace kiln::plan {

using Matrix = std::vector<std::vector<double>>;

/// Winograd's F(edge, 3): y = output * ((filter * g) . (input * d)), on `edge + 2` points.
struct WinogradMatrices {
  Matrix input;
  Matrix filter;
  Matrix output;
};

/// For an `edge` of 2 or 4.
WinogradMatrices winograd_matrices(int edge);

/// In integers only F(2, 3) fits 16 bits. Its filter matrix has halves, so the filter and the sums
/// are scaled by two to this power.
constexpr int kIntegerWinogradShift = 2;

/// Whether a tap is in a corner of the 3x3 square. Its weights are then those of the point in that
/// corner, times a power of two. No other weights can be had exactly from the transformed ones.
constexpr bool is_corner_tap(int64_t y, int64_t x) {
  return y != 1 && x != 1;
}

}  // namespace kiln::plan

#pragma once

#include <vector>

#include "plan/make_plan.h"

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

/// Whether a Contraction is a convolution of stride 1 with a constant filter of 3x3, 3x2 or 2x3
/// taps, in Float32 or on quantised bytes that were widened to Int16.
bool is_winograd_eligible(const Kernel& kernel);

/// Makes an eligible kernel a Winograd kernel, if that is estimated to be faster.
/// Its filter is then packed as [panel][point][channel / dot][column][dot], and the last panel is
/// only padded to whole vectors. In Float32, where a tile may have to be summed directly, a third
/// input has the taps that are not in a corner, as [tap, channel, column].
bool try_winograd(Kernel& kernel, Plan& plan, const Options& options);

}  // namespace kiln::plan

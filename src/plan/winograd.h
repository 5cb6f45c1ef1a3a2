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

/// Whether a Contraction is a 3x3 convolution of stride 1 with a constant filter, in Float32 or on
/// quantised bytes that were widened to Int16.
bool is_winograd_eligible(const Kernel& kernel);

/// Makes an eligible kernel a Winograd kernel, if that is estimated to be faster.
/// Its filter is then packed as [panel][point][channel / dot][column][dot], and the last panel is
/// only padded to whole vectors.
bool try_winograd(Kernel& kernel, Plan& plan, const Options& options);

}  // namespace kiln::plan

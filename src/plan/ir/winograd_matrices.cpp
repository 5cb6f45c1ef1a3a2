#include "plan/ir/winograd_matrices.h"

#include <array>
#include <cmath>

namespace kiln::plan {

WinogradMatrices winograd_matrices(int edge) {
  // Toom and Cook's construction, on these points and infinity.
  constexpr std::array<double, 5> kPoints = {0, 1, -1, 2, -2};
  const int finite = edge + 1;
  const int side = edge + 2;
  WinogradMatrices result{Matrix(side, std::vector<double>(side)),
                          Matrix(side, std::vector<double>(3)),
                          Matrix(edge, std::vector<double>(side))};
  for (int j = 0; j < side; ++j) {
    // Row j of the input matrix is the polynomial whose roots are the other points.
    std::vector<double>& polynomial = result.input[j];
    polynomial[0] = 1;
    double value_at_point = 1;
    for (int other = 0; other < finite; ++other) {
      if (other == j) {
        continue;
      }
      for (int power = side - 1; power >= 0; --power) {
        polynomial[power] =
            (power > 0 ? polynomial[power - 1] : 0) - (kPoints.at(other) * polynomial[power]);
      }
      value_at_point *= j < finite ? kPoints.at(j) - kPoints.at(other) : 1;
    }
    const auto power_of_point = [&](int power, int highest) {
      return j < finite ? std::pow(kPoints.at(j), power) : static_cast<double>(power == highest);
    };
    for (int power = 0; power < 3; ++power) {
      result.filter[j][power] = power_of_point(power, 2) / value_at_point;
    }
    for (int power = 0; power < edge; ++power) {
      result.output[power][j] = power_of_point(power, edge - 1);
    }
  }
  return result;
}

}  // namespace kiln::plan

#pragma once

// Diagonals and bands of the matrices in a tensor's last two axes. All of these keep the first
// operand's quantisation, and "zero" is its zero point.

#include "graph/builder.h"

namespace kiln {

/// The diagonals `lower` to `upper`, where 0 is the main one and positive ones lie above it.
/// Several are stored as [..., diagonals, length], the uppermost first; one as [..., length].
struct Diagonals {
  int64_t lower = 0;
  int64_t upper = 0;
  /// At which end of its row a short diagonal is stored.
  bool align_upper_left = true;
  bool align_lower_left = true;
};

/// Square matrices of zeros with `diagonal` on the main diagonal.
Value matrix_diag(Builder& b, Value diagonal);
Value matrix_set_diag(Builder& b, Value x, Value values, const Diagonals& diagonals = {});
/// Short diagonals are filled up with the scalar `fill`, or with zero without it.
Value matrix_diag_part(Builder& b, Value x, const Diagonals& diagonals = {}, Value fill = {});

/// Zeroes all but `lower` diagonals below the main one and `upper` above. Both are integer scalars,
/// and a negative one keeps its whole triangle.
Value matrix_band_part(Builder& b, Value x, Value lower, Value upper);

}  // namespace kiln

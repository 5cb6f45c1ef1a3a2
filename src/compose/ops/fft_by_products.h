#pragma once

// Fourier transforms of many rows as two matrix products: Cooley and Tukey with the rotations
// folded into the second transforms, so that nothing is moved but the result. A complex tensor is
// Float32 with a last axis of two.

#include "graph/builder.h"

namespace kiln {

/// The tables are large, so they pay only for many rows of a middling length with a small factor.
bool suits_two_products(const Dim& rows, int64_t length);

/// The transform of x[rows, length, 2], or the distinct frequencies of a real x[rows, length, 1].
Value transform_by_two_products(Builder& b, Value x);

/// The real signals [rows, length] whose distinct frequencies are z[rows, length / 2 + 1, 2].
Value invert_by_two_products(Builder& b, Value z, int64_t length);

}  // namespace kiln

#pragma once

#include <initializer_list>
#include <string>

#include "loops/builder.h"

namespace kiln::loops {

// Elementary functions. Float32 is expanded into vector arithmetic that is within a few units in
// the last place (sigmoid within 5e-6 of its value) and treats NaN and infinity as C does. So are
// exp, log and sigmoid in Float64, where the others call the C library.
Expr exp(Expr x);
/// exp(x) for an x that is not positive, within 2e-7 of the largest such result.
Expr decay(Expr x);
Expr expm1(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
Expr tanh(Expr x);
Expr sigmoid(Expr x);
Expr erf(Expr x);
Expr erfc(Expr x);
Expr atanh(Expr x);

// These follow the same rules, and are in trigonometry.cpp. Near a zero of theirs other than 0, the
// first three are within 1e-10 of the truth.
Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);
Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);
Expr atan2(Expr y, Expr x);

/// Coefficients run from the highest power down.
Expr polynomial(Expr x, std::initializer_list<double> coefficients);

/// A `magnitude` that is not negative, with the sign of `sign`.
Expr copy_sign(Expr magnitude, Expr sign);

/// Rounds ties away from zero.
Expr round_away(Expr x);

/// Calls the C library's function `name`, or its float form, on each lane.
Expr call_libm(const std::string& name, const Exprs& arguments);

// Conversions between Float32 and the UInt16 bit patterns of the 16-bit formats.
Expr from_float16(Expr bits);
Expr to_float16(Expr x);
Expr from_bfloat16(Expr bits);
Expr to_bfloat16(Expr x);

}  // namespace kiln::loops

#pragma once

#include "kiln/verify.h"

namespace kiln {

/// What a tensor's error may be; see VerifyOptions::tolerance.
struct Allowance {
  double tolerance = 0;
  bool exact = false;
};

Comparison compare(const std::string& name, const Array& actual, const Array& expected,
                   bool is_quantized, Allowance allowance);

}  // namespace kiln

#include "tools/verify/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/strings.h"

namespace kiln {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A complex array as pairs of floats.
Array as_real(const Array& array) {
  return array.dtype() == DType::Complex64
             ? Array::copy(DType::Float32, {2 * array.size()}, array.data())
             : array;
}

void compare_integers(const Array& actual, const Array& expected, Comparison& result) {
  int64_t wrong = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (actual.integer_at(i) != expected.integer_at(i)) {
      ++wrong;
      // Doubles cannot tell all large integers apart.
      result.error =
          std::max({result.error, 1.0, std::abs(actual.double_at(i) - expected.double_at(i))});
    }
  }
  result.detail = fmt::format("{} of {} values differ", wrong, expected.size());
}

void compare_strings(const Array& actual, const Array& expected, Comparison& result) {
  int64_t first = 0;
  while (actual.string_at(first) == expected.string_at(first)) {
    ++first;
  }
  result.error = kInfinity;
  result.detail = fmt::format("element {} is {}, expected {}", first,
                              quoted(actual.string_at(first)), quoted(expected.string_at(first)));
}

/// `least` is allowed however small the values are.
void compare_numbers(const Array& actual, const Array& expected, double tolerance, double least,
                     Comparison& result) {
  double peak = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double got = actual.double_at(i);
    const double wanted = expected.double_at(i);
    if (std::isfinite(got) && std::isfinite(wanted)) {
      peak = std::max(peak, std::abs(wanted));
      result.error = std::max(result.error, std::abs(got - wanted));
    } else if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
      result.error = kInfinity;
      result.detail = fmt::format("element {} is {}, expected {}", i, got, wanted);
      return;
    }
  }
  result.allowed = std::max(tolerance * peak, least);
  result.detail = fmt::format("largest error {:.3g}, allowed {:.3g}", result.error, result.allowed);
}

}  // namespace

Comparison compare(const std::string& name, const Array& actual, const Array& expected,
                   bool is_quantized, Allowance allowance) {
  Comparison result{.name = name, .type = actual.type_string()};
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    result.error = kInfinity;
    result.detail = "expected " + expected.type_string();
  } else if (actual == expected) {
    result.detail = "identical";
  } else if (actual.dtype() == DType::String) {
    compare_strings(actual, expected, result);
  } else if (!is_quantized && (is_integer(actual.dtype()) || actual.dtype() == DType::Bool)) {
    compare_integers(actual, expected, result);
  } else {
    // Compiled code flushes subnormal numbers to zero.
    const double smallest = actual.dtype() == DType::Float64 ? std::numeric_limits<double>::min()
                                                             : std::numeric_limits<float>::min();
    const double least = is_quantized ? (allowance.exact ? 0 : 1) : smallest;
    compare_numbers(as_real(actual), as_real(expected), allowance.tolerance, least, result);
  }
  result.agrees = result.error <= result.allowed;
  return result;
}

}  // namespace kiln

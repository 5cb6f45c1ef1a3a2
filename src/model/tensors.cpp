#include "model/tensors.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "support/error.h"
#include "support/own_copy.h"

namespace kiln {
namespace {

[[noreturn]] void refuse(const Array& array, const TensorInfo& input, std::string_view what) {
  fail("the input '{}' has the wrong {}: expected {}, but got {}", input.name, what,
       input.type_string(), array.type_string());
}

/// Whether `shape` is one of those that `pattern` stands for, where -1 matches any extent.
bool shape_matches(std::span<const int64_t> shape, std::span<const int64_t> pattern) {
  return std::ranges::equal(shape, pattern, [](int64_t extent, int64_t wanted) {
    return wanted < 0 || extent == wanted;
  });
}

void check_shape(const Array& array, const TensorInfo& input) {
  if (input.shape && !shape_matches(array.shape(), *input.shape)) {
    refuse(array, input, "shape");
  }
}

bool is_narrowing(DType from, DType to) {
  return (from == DType::Float64 && to == DType::Float32) ||
         (from == DType::Int64 && to == DType::Int32) ||
         (from == DType::UInt64 && to == DType::UInt32);
}

bool quantizes(const TensorInfo& input, DType from) {
  return is_float(from) && input.dtype && is_integer(*input.dtype) && input.quantization &&
         input.quantization->scales.size() == 1;
}

bool takes_type(const TensorInfo& input, DType from) {
  return input.dtype &&
         (from == *input.dtype || is_narrowing(from, *input.dtype) || quantizes(input, from));
}

/// Floats round to the nearest; any other type must hold each value exactly.
Array convert(const Array& array, DType dtype, const std::string& name) {
  Array result(dtype, array.shape());
  for (int64_t i = 0; i < array.size(); ++i) {
    if (is_float(dtype) || dtype == DType::Complex64) {
      result.set_double(i, array.double_at(i));
      continue;
    }
    result.set_integer(i, array.integer_at(i));
    if (result.double_at(i) != array.double_at(i)) {
      fail("the input '{}' has the type {}, which cannot hold the value {}", name, name_of(dtype),
           array.double_at(i));
    }
  }
  return result;
}

/// As TFLite's QUANTIZE does: divides in float32, rounds ties away from zero, and saturates.
Array quantize(const Array& array, DType dtype, const Quantization& quantization) {
  Array result(dtype, array.shape());
  for (int64_t i = 0; i < array.size(); ++i) {
    const float steps = std::round(static_cast<float>(array.double_at(i)) / quantization.scales[0]);
    result.set_double(i, double{steps} + static_cast<double>(quantization.zero_points[0]));
  }
  return result;
}

}  // namespace

std::string adapt_to_input(Array& array, const TensorInfo& input) {
  const DType from = array.dtype();
  const DType to = input.dtype.value_or(from);
  check_shape(array, input);
  if (from == to) {
    return {};
  }
  if (input.quantization && quantizes(input, from)) {
    array = quantize(array, to, *input.quantization);
    return fmt::format("quantised the input '{}' from {} to {}", input.name, name_of(from),
                       name_of(to));
  }
  if (!is_narrowing(from, to)) {
    refuse(array, input, "type");
  }
  array = convert(array, to, input.name);
  return fmt::format("converted the input '{}' from {} to {}", input.name, name_of(from),
                     name_of(to));
}

bool take_the_same_array(const TensorInfo& a, const TensorInfo& b) {
  const auto agree = [](int64_t x, int64_t y) { return x < 0 || y < 0 || x == y; };
  if (a.shape && b.shape && !std::ranges::equal(*a.shape, *b.shape, agree)) {
    return false;
  }
  const auto both_take = [&](std::optional<DType> from) {
    return from && takes_type(a, *from) && takes_type(b, *from);
  };
  return both_take(a.dtype) || both_take(b.dtype) || both_take(DType::Float64);
}

Array convert_binding(const Array& value, const TensorInfo& input) {
  const DType dtype = input.dtype.value_or(value.dtype());
  if ((dtype == DType::String) != (value.dtype() == DType::String)) {
    refuse(value, input, "type");
  }
  Array result = value;
  if (input.quantization && is_float(value.dtype())) {
    result = quantize(value, dtype, *input.quantization);
  } else if (value.dtype() != dtype) {
    result = convert(value, dtype, input.name);
  }
  if (result.rank() == 0 && input.shape) {
    std::vector<int64_t> shape = *input.shape;
    std::ranges::replace(shape, -1, 1);
    Array filled(dtype, shape);
    for (int64_t i = 0; i < filled.size(); ++i) {
      std::copy_n(result.data(), result.byte_size(), filled.data() + (i * size_of(dtype)));
    }
    return dtype == DType::String ? own_copy(filled) : filled;
  }
  check_shape(result, input);
  return own_copy(result);
}

std::string TensorInfo::type_string() const {
  std::string text(dtype ? name_of(*dtype) : "unknown");
  if (!shape) {
    return text + "[...]";
  }
  text += '[';
  for (const int64_t extent : *shape) {
    text += text.ends_with('[') ? "" : ",";
    text += extent < 0 ? "?" : std::to_string(extent);
  }
  return text + ']';
}

}  // namespace kiln

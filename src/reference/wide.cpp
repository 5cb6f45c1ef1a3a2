#include "reference/wide.h"

#include <limits>

#include "support/error.h"
#include "support/half.h"

namespace kiln::reference {
namespace {

constexpr auto kUnchanged = [](auto value) { return value; };

template <typename Stored, typename Wide, typename Decode = decltype(kUnchanged)>
void load_as(const Array& array, Run run, Wide* values, Decode decode = kUnchanged) {
  const Stored* stored = array.values<Stored>().data() + run.offset;
  for (int64_t i = 0; i < run.count; ++i) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): Int8 holds numbers, not characters.
    values[i] = static_cast<Wide>(decode(stored[i * run.stride]));
  }
}

template <typename Stored, typename Wide, typename Encode = decltype(kUnchanged)>
void store_as(Array& array, Run run, const Wide* values, Encode encode = kUnchanged) {
  Stored* stored = array.values<Stored>().data() + run.offset;
  for (int64_t i = 0; i < run.count; ++i) {
    stored[i] = static_cast<Stored>(encode(values[i]));
  }
}

/// Floats out of range give the lowest value, as they do in TensorFlow on x86.
template <typename Integer, typename Wide>
Integer to_integer(Wide value) {
  if constexpr (std::is_floating_point_v<Wide>) {
    using Limits = std::numeric_limits<Integer>;
    if (!(value > static_cast<Wide>(Limits::min()) - 1 &&
          value < static_cast<Wide>(Limits::max()) + 1)) {
      return Limits::min();
    }
  }
  return static_cast<Integer>(value);
}

}  // namespace

template <typename Wide>
void load(const Array& array, Run run, Wide* values) {
  if constexpr (std::is_floating_point_v<Wide>) {
    switch (array.dtype()) {
      case DType::Float16:
        return load_as<uint16_t>(array, run, values, float16_to_float);
      case DType::BFloat16:
        return load_as<uint16_t>(array, run, values, bfloat16_to_float);
      case DType::Float32:
        return load_as<float>(array, run, values);
      case DType::Float64:
        return load_as<double>(array, run, values);
      default:
        break;
    }
  }
  switch (array.dtype()) {
    case DType::Int8:
      return load_as<int8_t>(array, run, values);
    case DType::Int16:
      return load_as<int16_t>(array, run, values);
    case DType::Int32:
      return load_as<int32_t>(array, run, values);
    case DType::Int64:
      return load_as<int64_t>(array, run, values);
    case DType::Bool:
    case DType::UInt8:
      return load_as<uint8_t>(array, run, values);
    case DType::UInt16:
      return load_as<uint16_t>(array, run, values);
    case DType::UInt32:
      return load_as<uint32_t>(array, run, values);
    case DType::UInt64:
      return load_as<uint64_t>(array, run, values);
    default:
      internal_error("the elements have no such wide form");
  }
}

template <typename Wide>
void store(Array& array, int64_t offset, int64_t count, const Wide* values) {
  const Run run{offset, 1, count};
  switch (array.dtype()) {
    case DType::Bool:
      return store_as<uint8_t>(array, run, values, [](Wide value) { return value != 0; });
    case DType::Int8:
    case DType::UInt8:
      return store_as<uint8_t>(array, run, values, to_integer<int32_t, Wide>);
    case DType::Int16:
    case DType::UInt16:
      return store_as<uint16_t>(array, run, values, to_integer<int32_t, Wide>);
    case DType::Int32:
      return store_as<int32_t>(array, run, values, to_integer<int32_t, Wide>);
    case DType::UInt32:
      return store_as<uint32_t>(array, run, values, to_integer<int64_t, Wide>);
    case DType::Int64:
      return store_as<int64_t>(array, run, values, to_integer<int64_t, Wide>);
    case DType::UInt64:
      return store_as<uint64_t>(array, run, values, to_integer<uint64_t, Wide>);
    case DType::Float16:
      return store_as<uint16_t>(array, run, values, float_to_float16);
    case DType::BFloat16:
      return store_as<uint16_t>(array, run, values, float_to_bfloat16);
    case DType::Float32:
      return store_as<float>(array, run, values);
    case DType::Float64:
      return store_as<double>(array, run, values);
    case DType::Complex64:
    case DType::String:
      break;
  }
  internal_error("complex numbers and strings are only moved");
}

template void load(const Array&, Run, double*);
template void load(const Array&, Run, int64_t*);
template void load(const Array&, Run, uint64_t*);
template void store(Array&, int64_t, int64_t, const double*);
template void store(Array&, int64_t, int64_t, const int64_t*);
template void store(Array&, int64_t, int64_t, const uint64_t*);

}  // namespace kiln::reference

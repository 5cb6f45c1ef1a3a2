#include "kiln/array.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <type_traits>

#include "support/error.h"
#include "support/half.h"
#include "support/integers.h"
#include "support/limits.h"
#include "support/string_element.h"

namespace kiln {
namespace {

constexpr size_t kAlignment = 64;

/// Converts like a cast, except that floats beyond an integer's range saturate and NaN gives 0.
template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) {
      return 0;
    }
    if (value <= static_cast<From>(Limits::min()) || value >= static_cast<From>(Limits::max())) {
      return value > 0 ? Limits::max() : Limits::min();
    }
  }
  return static_cast<To>(value);
}

/// Calls `action` with a zero of the C++ type that holds a real `dtype` of full width.
template <typename Action>
auto with_native_type(DType dtype, Action action) {
  switch (dtype) {
    case DType::Int8:
      return action(int8_t{});
    case DType::Int16:
      return action(int16_t{});
    case DType::Int32:
      return action(int32_t{});
    case DType::Int64:
      return action(int64_t{});
    case DType::Bool:
    case DType::UInt8:
      return action(uint8_t{});
    case DType::UInt16:
      return action(uint16_t{});
    case DType::UInt32:
      return action(uint32_t{});
    case DType::UInt64:
      return action(uint64_t{});
    case DType::Float32:
      return action(float{});
    case DType::Float64:
      return action(double{});
    case DType::String:
      fail("expected numbers, but got strings");
    default:
      internal_error("the type has no C++ counterpart");
  }
}

template <typename T>
T read(const Array& array, int64_t index) {
  switch (array.dtype()) {
    case DType::Float16:
      return convert<T>(float16_to_float(array.values<uint16_t>()[index]));
    case DType::BFloat16:
      return convert<T>(bfloat16_to_float(array.values<uint16_t>()[index]));
    case DType::Complex64:
      return convert<T>(reinterpret_cast<const float*>(array.data())[2 * index]);
    default:
      return with_native_type(array.dtype(), [&]<typename Stored>(Stored) {
        return convert<T>(array.values<Stored>()[index]);
      });
  }
}

template <typename T>
void write(Array& array, int64_t index, T value) {
  switch (array.dtype()) {
    case DType::Bool:
      array.values<uint8_t>()[index] = value != 0 ? 1 : 0;
      break;
    case DType::Float16:
      array.values<uint16_t>()[index] = float_to_float16(static_cast<float>(value));
      break;
    case DType::BFloat16:
      array.values<uint16_t>()[index] = float_to_bfloat16(static_cast<float>(value));
      break;
    case DType::Complex64:
      reinterpret_cast<float*>(array.data())[2 * index] = static_cast<float>(value);
      reinterpret_cast<float*>(array.data())[(2 * index) + 1] = 0;
      break;
    default:
      if (array.dtype() == DType::String && value == 0) {
        array.values<const StringElement*>()[index] = nullptr;  // Its zero is the empty string.
        return;
      }
      with_native_type(array.dtype(), [&]<typename Stored>(Stored) {
        array.values<Stored>()[index] = convert<Stored>(value);
      });
  }
}

template <typename T>
Array from_values(DType dtype, std::vector<int64_t> shape, std::span<const T> values) {
  Array array(dtype, std::move(shape));
  expect(array.size() == static_cast<int64_t>(values.size()), "one value for each element");
  for (int64_t i = 0; i < array.size(); ++i) {
    write(array, i, values[i]);
  }
  return array;
}

/// One block holds the elements, then what they point to, and then the bytes.
template <typename StringAt>
Array copy_strings(std::vector<int64_t> shape, StringAt string_at) {
  const int64_t count = element_count(shape);
  const int64_t limit = current_limits().tensor_bytes;
  constexpr int64_t kOverhead = sizeof(void*) + sizeof(StringElement);
  int64_t bytes = std::min(count, limit) * kOverhead;
  for (int64_t i = 0; i < count && bytes <= limit; ++i) {
    bytes += std::ssize(string_at(i));
  }
  if (bytes > limit) {
    fail_past(&Limits::tensor_bytes, "a tensor of type string" + list_string(shape));
  }
  const std::shared_ptr<void> block = std::make_shared_for_overwrite<uint64_t[]>((bytes / 8) + 1);
  auto* pointers = static_cast<const StringElement**>(block.get());
  auto* elements = reinterpret_cast<StringElement*>(pointers + count);
  auto* next = reinterpret_cast<char*>(elements + count);
  for (int64_t i = 0; i < count; ++i) {
    const std::string_view text = string_at(i);
    elements[i] = {next, text.size()};
    pointers[i] = text.empty() ? nullptr : &elements[i];
    next = std::ranges::copy(text, next).out;
  }
  return Array::view(DType::String, std::move(shape), pointers, block);
}

std::string_view string_in(const void* pointers, int64_t index) {
  const StringElement* element = static_cast<const StringElement* const*>(pointers)[index];
  return element == nullptr ? std::string_view() : std::string_view(element->data, element->size);
}

}  // namespace

Array::Array() : shape_{0} {}

Array::Array(DType dtype, std::vector<int64_t> shape)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)) {
  if (size_ > current_limits().tensor_bytes / size_of(dtype)) {
    fail_past(&Limits::tensor_bytes, "a tensor of type " + type_string());
  }
  // calloc gets large blocks zeroed from the system without touching them.
  size_t space = byte_size() + kAlignment;
  void* start = std::calloc(space, 1);
  if (start == nullptr) {
    throw std::bad_alloc();
  }
  const std::shared_ptr<void> block(start, &std::free);
  data_ = {block, static_cast<std::byte*>(std::align(kAlignment, byte_size(), start, space))};
}

Array Array::view(DType dtype, std::vector<int64_t> shape, const void* data,
                  std::shared_ptr<const void> owner) {
  if (reinterpret_cast<uintptr_t>(data) % size_of(dtype) != 0) {
    return copy(dtype, std::move(shape), data);
  }
  Array array;
  array.dtype_ = dtype;
  array.size_ = element_count(shape);
  array.shape_ = std::move(shape);
  array.data_ = {std::move(owner), static_cast<std::byte*>(const_cast<void*>(data))};
  return array;
}

Array Array::copy(DType dtype, std::vector<int64_t> shape, const void* data) {
  if (dtype == DType::String) {
    return copy_strings(std::move(shape), [&](int64_t i) { return string_in(data, i); });
  }
  Array array(dtype, std::move(shape));
  if (array.size() > 0) {
    std::memcpy(array.data(), data, array.byte_size());
  }
  return array;
}

Array Array::from_doubles(DType dtype, std::vector<int64_t> shape, std::span<const double> values) {
  return from_values(dtype, std::move(shape), values);
}

Array Array::from_integers(DType dtype, std::vector<int64_t> shape,
                           std::span<const int64_t> values) {
  return from_values(dtype, std::move(shape), values);
}

Array Array::from_strings(std::vector<int64_t> shape, std::span<const std::string_view> strings) {
  if (element_count(shape) != std::ssize(strings)) {
    fail("{} strings do not fill the shape {}", strings.size(), list_string(shape));
  }
  return copy_strings(std::move(shape), [&](int64_t i) { return strings[i]; });
}

std::string_view Array::string_at(int64_t index) const {
  if (dtype_ != DType::String) {
    fail("expected strings, but got {}", type_string());
  }
  return string_in(data(), index);
}

double Array::double_at(int64_t index) const {
  return read<double>(*this, index);
}

int64_t Array::integer_at(int64_t index) const {
  return read<int64_t>(*this, index);
}

void Array::set_double(int64_t index, double value) {
  write(*this, index, value);
}

void Array::set_integer(int64_t index, int64_t value) {
  write(*this, index, value);
}

std::vector<int64_t> Array::integers() const {
  std::vector<int64_t> result(size_);
  for (int64_t i = 0; i < size_; ++i) {
    result[i] = integer_at(i);
  }
  return result;
}

Array Array::reshaped(std::vector<int64_t> shape) const {
  if (element_count(shape) != size_) {
    fail("cannot reshape {} to {}", type_string(), list_string(shape));
  }
  Array array = *this;
  array.shape_ = std::move(shape);
  return array;
}

std::string Array::type_string() const {
  return std::string(name_of(dtype_)) + list_string(shape_);
}

bool Array::operator==(const Array& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_) {
    return false;
  }
  if (size_ == 0 || data() == other.data()) {
    return true;
  }
  if (dtype_ != DType::String) {
    return std::memcmp(data(), other.data(), byte_size()) == 0;
  }
  int64_t equal = 0;
  while (equal < size_ && string_at(equal) == other.string_at(equal)) {
    ++equal;
  }
  return equal == size_;
}

}  // namespace kiln

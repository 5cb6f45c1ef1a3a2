#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/dtype.h"

namespace kiln {

/// A dense row-major tensor in memory. Copies share their elements, so fill an array before
/// handing it on.
class Array {
 public:
  /// An empty float32 vector.
  Array();

  /// Zeros or empty strings, aligned to 64 bytes. Throws Error if an extent is negative or the size
  /// is too large.
  Array(DType dtype, std::vector<int64_t> shape);

  /// Views `data`, which `owner` keeps alive. Copies it instead if it is misaligned for `dtype`.
  static Array view(DType dtype, std::vector<int64_t> shape, const void* data,
                    std::shared_ptr<const void> owner);

  /// Copies elements of `dtype` from `data`. Strings, which must be an array's, are copied whole.
  static Array copy(DType dtype, std::vector<int64_t> shape, const void* data);

  /// Converts `values` to `dtype`. There must be one for each element.
  static Array from_doubles(DType dtype, std::vector<int64_t> shape,
                            std::span<const double> values);
  static Array from_integers(DType dtype, std::vector<int64_t> shape,
                             std::span<const int64_t> values);

  /// Copies the strings, which may hold any bytes. There must be one for each element.
  static Array from_strings(std::vector<int64_t> shape, std::span<const std::string_view> strings);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return size_; }
  size_t byte_size() const { return static_cast<size_t>(size_) * size_of(dtype_); }

  const std::byte* data() const { return data_.get(); }
  std::byte* data() { return data_.get(); }

  /// The elements as `T`, which must have the size of one element.
  template <typename T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(data()), static_cast<size_t>(size_)};
  }
  template <typename T>
  std::span<T> values() {
    return {reinterpret_cast<T*>(data()), static_cast<size_t>(size_)};
  }

  /// One element by its flat index, converted. A complex element stands for its real part.
  /// They throw Error for strings.
  double double_at(int64_t index) const;
  int64_t integer_at(int64_t index) const;
  void set_double(int64_t index, double value);
  void set_integer(int64_t index, int64_t value);

  /// One element of an array of strings. It lasts as long as the array or a copy does.
  std::string_view string_at(int64_t index) const;

  /// All elements, converted to integers.
  std::vector<int64_t> integers() const;

  /// The same elements under another shape of the same size.
  Array reshaped(std::vector<int64_t> shape) const;

  /// As in "float32[1,224,224,3]".
  std::string type_string() const;

  /// Whether the type, the shape and every bit agree.
  bool operator==(const Array& other) const;

 private:
  DType dtype_ = DType::Float32;
  std::vector<int64_t> shape_;
  int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;
};

}  // namespace kiln

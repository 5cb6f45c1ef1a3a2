#pragma once

#include <string>
#include <vector>

#include "kiln/array.h"
#include "support/system/file.h"

namespace kiln {

/// Bytes in several stretches, so that large ones can be joined and written without a copy.
class Rope {
 public:
  Rope() = default;
  explicit Rope(std::string content) { add(Bytes::from_string(std::move(content))); }

  /// Without an owner, the bytes must outlive the rope.
  void add(Bytes bytes);
  void add(const Rope& other);
  /// Adds zeros until there are this many bytes.
  void pad_to(size_t size);

  size_t size() const { return size_; }
  /// They last until the rope changes.
  std::vector<std::string_view> stretches() const;
  std::string joined() const;

 private:
  std::vector<Bytes> stretches_;
  /// Short additions since the last of those, copied together.
  std::string tail_;
  size_t size_ = 0;
};

/// The elements, which it keeps alive.
Bytes bytes_of(const Array& array);

}  // namespace kiln

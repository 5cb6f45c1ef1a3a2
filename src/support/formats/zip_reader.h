#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): libzip names it.
struct zip;

namespace kiln {

/// An archive in a file, or in memory that outlives it. The names of its entries never reach the
/// disk.
class ZipReader {
 public:
  struct Entry {
    std::string name;
    /// As the archive claims.
    uint64_t size = 0;
    uint64_t index = 0;
  };

  /// Nothing if the bytes do not end in an archive's directory.
  static std::optional<ZipReader> open(std::string_view bytes);
  static std::optional<ZipReader> open_file(const std::string& path);

  /// Less the folders, and what macOS adds.
  const std::vector<Entry>& entries() const { return entries_; }

  /// Fills `entry.size` bytes. Throws an Error that starts "cannot read `label`" if it cannot.
  void read(const Entry& entry, void* destination, std::string_view label) const;
  /// The same bit by bit: each call fills that many bytes, which the entry must still have.
  std::function<void(void*, size_t)> stream(const Entry& entry, std::string label) const;

 private:
  static std::optional<ZipReader> list(zip* archive);

  std::shared_ptr<zip> archive_;
  std::vector<Entry> entries_;
};

}  // namespace kiln

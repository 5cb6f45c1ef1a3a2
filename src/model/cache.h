#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kiln/cache.h"
#include "support/system/file.h"

namespace kiln {

/// A 128-bit hash of a sequence of pieces.
class CacheKey {
 public:
  /// Starts from the compiler's build ID, so that no other build's code is ever found.
  CacheKey();

  void add(std::string_view piece);
  /// 32 hexadecimal digits.
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Compiled libraries, and the weights that they borrow, on disk in a folder that only this user
/// can write. Several processes may use it at once. A cache that cannot be used just holds nothing.
class Cache {
 public:
  enum class Kind : uint8_t { Library, Weights };

  struct Entry {
    /// The file is the content followed by a checksum, which a loader ignores.
    std::string path;
    Bytes content;
  };

  /// Uses KILN_CACHE_DIR, or else the XDG cache folder, and KILN_CACHE_BYTES as the size limit.
  /// Throws Error if that is not a number.
  Cache();

  /// Nothing if the entry is missing or damaged.
  std::optional<Entry> find(Kind kind, const CacheKey& key) const;

  /// Marks an entry as just used, and says whether it exists.
  bool touch(Kind kind, const CacheKey& key) const;

  /// Whether so many entries of this total size can be kept at once.
  bool has_room_for(size_t count, uint64_t bytes) const;

  /// Store a library's weights first. With the library, the entries that have gone unused longest
  /// are dropped, as far as the size limit needs.
  void store(Kind kind, const CacheKey& key, std::string_view content) const;

  CacheUsage usage() const;

  /// Drops the entries that have gone unused longest, until the rest fit in `bytes`.
  void trim(uint64_t bytes) const;

 private:
  std::string path_of(Kind kind, const CacheKey& key) const;

  /// Empty if there is none that can be used.
  std::string folder_;
  uint64_t limit_;
};

}  // namespace kiln

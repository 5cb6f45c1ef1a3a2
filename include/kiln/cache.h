#pragma once

#include <cstdint>
#include <string>

namespace kiln {

/// The cache of compiled code on disk. KILN_CACHE_DIR moves it, and KILN_CACHE_BYTES limits it.
struct CacheUsage {
  /// Empty if the environment names none.
  std::string folder;
  /// False if the limit is 0, or the folder cannot be made, or another user could write to it.
  bool enabled = false;
  uint64_t entries = 0;
  uint64_t bytes = 0;
  uint64_t limit_bytes = 0;
};

CacheUsage cache_usage();

/// Removes every entry that it may, and no other file. Models that are loaded keep running.
void clear_cache();

}  // namespace kiln

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "support/function_ref.h"

namespace kiln {

/// Read-only bytes, and whatever keeps them alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;

  static Bytes from_string(std::string content);
};

/// A copy of a file's content, which no later change to the file reaches. Throws Error, naming the
/// path and the cause, also if the file changes while it is read.
Bytes read_file(const std::string& path);
/// The same, but `check_size` may refuse each size before the memory for it is taken.
Bytes read_file(const std::string& path, FunctionRef<void(uint64_t)> check_size);

/// Up to `count` bytes from the start of a file.
std::string read_start(const std::string& path, size_t count);

/// Maps a file that only Tensorkiln writes, and never in place. A mapping would show a change to
/// any other, and end the process if the file became shorter.
Bytes map_own_file(const std::string& path);

/// Writes under a temporary name and renames, so that a failure leaves any old file whole.
void write_file(const std::string& path, std::string_view content, bool executable = false);

}  // namespace kiln

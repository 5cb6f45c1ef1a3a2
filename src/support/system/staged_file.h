#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/system/termination.h"

namespace kiln {

/// The new content of a file, held under a temporary name beside it until it is committed. Stage
/// all the files that belong together first, and a failure leaves all the old ones.
///
/// It replaces what a symbolic link leads to, and keeps the old file's permissions. A device or a
/// pipe, such as /dev/stdout, is written to at once.
class StagedFile {
 public:
  /// Throws Error, naming the path and the cause.
  StagedFile(std::string path, const std::vector<std::string_view>& stretches,
             bool executable = false);
  StagedFile(std::string path, std::string_view content, bool executable = false)
      : StagedFile(std::move(path), std::vector{content}, executable) {}
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void commit();

 private:
  std::optional<TemporaryMark> mark_;
  std::string path_;
  /// The path with its links resolved.
  std::string target_;
  /// Empty if nothing waits.
  std::string temporary_;
};

}  // namespace kiln

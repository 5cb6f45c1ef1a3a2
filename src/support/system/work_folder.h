#pragma once

#include <string>
#include <string_view>

#include "support/system/termination.h"

namespace kiln {

/// A private folder for the files that a linker, a compiler or a runner reads and writes.
class WorkFolder {
 public:
  WorkFolder();
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  std::string path(const std::string& name) const { return path_ + "/" + name; }

  /// Gives the file's path.
  std::string write(const std::string& name, std::string_view content,
                    bool executable = false) const;

 private:
  TemporaryMark mark_;
  std::string path_;
};

}  // namespace kiln

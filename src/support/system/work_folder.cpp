#include "support/system/work_folder.h"

#include <ftw.h>

#include <cstdio>
#include <cstdlib>

#include "support/error.h"
#include "support/system/file.h"

namespace kiln {

WorkFolder::WorkFolder() {
  const char* chosen = std::getenv("TMPDIR");
  for (const char* parent : {chosen != nullptr ? chosen : "/tmp", "/tmp", "/dev/shm"}) {
    path_ = std::string(parent) + "/kiln-XXXXXX";
    if (*parent != '\0' && mkdtemp(path_.data()) != nullptr) {
      return;
    }
  }
  fail("cannot create a temporary folder; set TMPDIR to one that is writable");
}

WorkFolder::~WorkFolder() {
  // Unlike std::filesystem, this cannot throw when memory has run out.
  nftw(
      path_.c_str(),
      [](const char* path, const struct stat*, int, FTW*) { return std::remove(path); },
      /*descriptors=*/4, FTW_DEPTH | FTW_PHYS);
}

std::string WorkFolder::write(const std::string& name, std::string_view content,
                              bool executable) const {
  write_file(path(name), content, executable);
  return path(name);
}

}  // namespace kiln

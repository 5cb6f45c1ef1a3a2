#include "support/system/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "support/error.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

void check(int code, const std::string& path) {
  if (code != 0) {
    fail("cannot write '{}': {}", path, std::generic_category().message(code));
  }
}

/// Returns 0, or the error's code. A network file system may report a full disk only on closing.
int write_and_close(int descriptor, const std::vector<std::string_view>& stretches) {
  int code = 0;
  for (std::string_view rest : stretches) {
    while (code == 0 && !rest.empty()) {
      const ssize_t count = write(descriptor, rest.data(), rest.size());
      if (count >= 0) {
        rest.remove_prefix(count);
      } else if (errno != EINTR) {
        code = errno;
      }
    }
  }
  return close(descriptor) != 0 && code == 0 ? errno : code;
}

/// Opens a file that did not exist, and sets `path` to it. The process number alone would not make
/// the name unique, since containers that share a folder repeat them.
int create_beside(const fs::path& target, mode_t mode, std::string& path) {
  constexpr size_t kLongestStart = 200;
  static std::atomic<int> serial;
  const std::string start = target.filename().string().substr(0, kLongestStart);
  while (true) {
    path = target.parent_path() / fmt::format("{}.{}-{}.tmp", start, getpid(), serial++);
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor >= 0 || errno != EEXIST) {
      return descriptor;
    }
  }
}

}  // namespace

StagedFile::StagedFile(std::string path, const std::vector<std::string_view>& stretches,
                       bool executable)
    : path_(std::move(path)) {
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const int descriptor = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    check(descriptor < 0 ? errno : write_and_close(descriptor, stretches), path_);
    return;
  }
  std::error_code error;
  const fs::path resolved = fs::canonical(path_, error);
  target_ = error ? path_ : resolved.string();
  const mode_t fresh = executable ? 0777 : 0666;
  const mode_t mode = exists ? (old.st_mode & 0777) | (fresh & S_IXUSR) : fresh;
  mark_.emplace();
  const int descriptor = create_beside(target_, mode, temporary_);
  check(descriptor < 0 ? errno : 0, path_);
  if (exists) {
    fchmod(descriptor, mode);  // Undoes the umask.
  }
  if (const int code = write_and_close(descriptor, stretches); code != 0) {
    unlink(temporary_.c_str());
    check(code, path_);
  }
}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) {
    unlink(temporary_.c_str());
  }
}

void StagedFile::commit() {
  if (!temporary_.empty()) {
    check(rename(temporary_.c_str(), target_.c_str()) != 0 ? errno : 0, path_);
    temporary_.clear();
  }
}

}  // namespace kiln

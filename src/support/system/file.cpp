#include "support/system/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>
#include <system_error>

#include "support/error.h"
#include "support/system/staged_file.h"

namespace kiln {
namespace {

class OpenFile {
 public:
  explicit OpenFile(const std::string& path)
      : path_(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    check(descriptor_ >= 0);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  struct stat status() const {
    struct stat result{};
    check(fstat(descriptor_, &result) == 0);
    return result;
  }

  /// Reads fewer than `size` bytes only at the end of the file.
  size_t fill(char* to, size_t size) const {
    size_t done = 0;
    for (ssize_t count = 1; done < size && count != 0; done += std::max<ssize_t>(count, 0)) {
      count = read(descriptor_, to + done, size - done);
      check(count >= 0 || errno == EINTR);
    }
    return done;
  }

  void check(bool has_worked) const {
    if (!has_worked) {
      const int code = errno;
      fail("cannot read '{}': {}", path_, std::generic_category().message(code));
    }
  }

 private:
  const std::string& path_;
  int descriptor_;
};

Bytes own_mapping(void* start, size_t size) {
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); })};
}

/// For a pipe, a device or a file of /proc, whose size shows only at its end.
Bytes read_stream(const OpenFile& file, FunctionRef<void(uint64_t)> check_size) {
  std::string content;
  std::array<char, 65536> block{};
  while (const size_t count = file.fill(block.data(), block.size())) {
    check_size(content.size() + count);
    content.append(block.data(), count);
  }
  return Bytes::from_string(std::move(content));
}

/// Skips the holes of a sparse file, which then take neither time nor memory. Gives the size that
/// the file turns out to have: one of /sys is shorter than it says.
off_t copy_data(const OpenFile& file, char* to, off_t size) {
  for (off_t end = 0; end < size;) {
    const off_t start = lseek(file.descriptor(), end, SEEK_DATA);
    if (start < 0 && errno != ENXIO) {
      return end + static_cast<off_t>(file.fill(to + end, size - end));  // It knows of no holes.
    }
    if (start < 0 || start >= size) {
      break;
    }
    end = std::min(size, lseek(file.descriptor(), start, SEEK_HOLE));
    file.check(end >= 0 && lseek(file.descriptor(), start, SEEK_SET) == start);
    if (const auto count = static_cast<off_t>(file.fill(to + start, end - start));
        count < end - start) {
      return start + count;
    }
  }
  return size;
}

bool is_same_version(const struct stat& a, const struct stat& b) {
  return a.st_size == b.st_size && a.st_mtim.tv_sec == b.st_mtim.tv_sec &&
         a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

}  // namespace

Bytes Bytes::from_string(std::string content) {
  auto owner = std::make_shared<const std::string>(std::move(content));
  return {*owner, owner};
}

Bytes read_file(const std::string& path) {
  return read_file(path, [](uint64_t) {});
}

Bytes read_file(const std::string& path, FunctionRef<void(uint64_t)> check_size) {
  const OpenFile file(path);
  const struct stat before = file.status();
  if (!S_ISREG(before.st_mode) || before.st_size == 0) {
    return read_stream(file, check_size);
  }
  const auto size = static_cast<size_t>(before.st_size);
  check_size(size);
  // Pages of its own are aligned for any weights, and huge ones are the quickest to fill.
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    throw std::bad_alloc();
  }
  Bytes bytes = own_mapping(start, size);
  madvise(start, size, MADV_HUGEPAGE);
  bytes.view = bytes.view.substr(0, copy_data(file, static_cast<char*>(start), before.st_size));
  if (!is_same_version(before, file.status())) {
    fail("'{}' changed while it was being read", path);
  }
  return bytes;
}

std::string read_start(const std::string& path, size_t count) {
  std::string start(count, '\0');
  start.resize(OpenFile(path).fill(start.data(), count));
  return start;
}

Bytes map_own_file(const std::string& path) {
  const OpenFile file(path);
  const auto size = static_cast<size_t>(file.status().st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  file.check(start != MAP_FAILED);
  return own_mapping(start, size);
}

void write_file(const std::string& path, std::string_view content, bool executable) {
  StagedFile(path, content, executable).commit();
}

}  // namespace kiln

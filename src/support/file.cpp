#include "support/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "support/error.h"
#include "support/staged_file.h"

namespace kiln {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) {
      close(number_);
    }
  }
  int get() const { return number_; }

 private:
  int number_;
};

[[noreturn]] void fail_to_read(const std::string& path) {
  const int code = errno;
  fail("cannot read '{}': {}", path, std::generic_category().message(code));
}

}  // namespace

Bytes Bytes::from_string(std::string content) {
  auto owner = std::make_shared<const std::string>(std::move(content));
  return {*owner, owner};
}

Bytes read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) {
    fail_to_read(path);
  }
  std::string content;
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const auto size = static_cast<size_t>(status.st_size);
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start != MAP_FAILED) {
      return {{static_cast<const char*>(start), size},
              std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); })};
    }
    content.reserve(size);
  }
  std::array<char, 65536> block{};
  while (const ssize_t count = read(file.get(), block.data(), block.size())) {
    if (count > 0) {
      content.append(block.data(), count);
    } else if (errno != EINTR) {
      fail_to_read(path);
    }
  }
  return Bytes::from_string(std::move(content));
}

void write_file(const std::string& path, std::string_view content, bool executable) {
  StagedFile(path, content, executable).commit();
}

}  // namespace kiln

#include "support/system/shared_object.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "support/error.h"

namespace kiln {

struct SharedObject::Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (library != nullptr) {
      dlclose(library);
    }
    if (memory_file >= 0) {
      close(memory_file);
    }
  }

  void open(const std::string& path) {
    binary = map_own_file(path);
    library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      fail("cannot load the compiled library: {}", dlerror());
    }
  }

  Bytes binary;
  void* library = nullptr;
  /// Stays open, since the loader would take a later file of the same number for this library.
  int memory_file = -1;
};

SharedObject SharedObject::from_file(const std::string& path) {
  auto handle = std::make_unique<Handle>();
  // Without a slash, the loader would search its own folders.
  handle->open(path.find('/') == std::string::npos ? "./" + path : path);
  return SharedObject(std::move(handle));
}

SharedObject SharedObject::from_memory(std::string_view binary) {
  auto handle = std::make_unique<Handle>();
  handle->memory_file = memfd_create("kiln", MFD_CLOEXEC);
  while (!binary.empty()) {
    const ssize_t count = write(handle->memory_file, binary.data(), binary.size());
    if (count < 0 && errno != EINTR) {
      fail("cannot hold the compiled library in memory: {}",
           std::generic_category().message(errno));
    }
    binary.remove_prefix(std::max<ssize_t>(count, 0));
  }
  handle->open(fmt::format("/proc/self/fd/{}", handle->memory_file));
  return SharedObject(std::move(handle));
}

void* SharedObject::find(const std::string& name) const {
  void* function = dlsym(handle_->library, name.c_str());
  if (function == nullptr) {
    fail("the compiled library lacks the function {}", name);
  }
  return function;
}

const Bytes& SharedObject::binary() const {
  return handle_->binary;
}

}  // namespace kiln

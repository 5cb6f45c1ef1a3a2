#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/system/file.h"

namespace kiln {

/// A shared library that the system's loader has opened. Its copies share it.
class SharedObject {
 public:
  /// Both throw Error if it cannot be loaded. The second needs no writable folder.
  static SharedObject from_file(const std::string& path);
  static SharedObject from_memory(std::string_view binary);

  /// Throws Error if there is no such function.
  void* find(const std::string& name) const;
  /// The file that was loaded, which stays readable even if it has since been deleted.
  const Bytes& binary() const;

 private:
  struct Handle;
  explicit SharedObject(std::shared_ptr<const Handle> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<const Handle> handle_;
};

}  // namespace kiln

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kiln/array.h"
#include "library/ports.h"
#include "support/system/child_process.h"
#include "support/system/work_folder.h"

namespace kiln {

/// A shared library that this process does not load itself. Its prefix must be "model".
struct RemoteLibrary {
  /// The command that takes a program for `target` as its last word.
  std::vector<std::string> runner;
  std::string target;
  std::string binary;
  std::vector<LibraryPort> outputs;
};

/// Throws Error if this process cannot load the target's format and has no runner that can.
void require_way_to_run(const std::string& target, bool has_runner);

/// QEMU for the target's architecture, or a command that only starts a program for this one.
std::string usual_runner(const std::string& target);

/// As NativeSession, but in a process of its own. The library must outlive it.
class RemoteSession {
 public:
  RemoteSession(const RemoteLibrary& library, int threads);

  std::vector<Array> run(const std::vector<Array>& inputs);
  void reset();
  std::vector<std::byte> read(const Variable& variable);
  void write(const Variable& variable, std::span<const std::byte> bytes);

 private:
  void send_number(int64_t number);
  void send_parcel(DType dtype, const std::vector<int64_t>& shape);
  void send_elements(const Array& array);
  Array receive_elements(DType dtype, std::vector<int64_t> shape);
  /// Throws the reply as an Error unless it is empty.
  void receive_reply();

  const RemoteLibrary& library_;
  /// Holds the program and the library until the process has loaded them.
  std::unique_ptr<const WorkFolder> folder_ = std::make_unique<WorkFolder>();
  ChildProcess process_;
};

}  // namespace kiln

#pragma once

#include <string>
#include <vector>

namespace kiln {

/// A program whose standard input and output lead to this object. It shares our standard error.
class ChildProcess {
 public:
  /// `defaults` are NAME=VALUE, for variables that our own environment lacks. Throws Error if the
  /// program cannot be started.
  explicit ChildProcess(std::vector<std::string> words, std::vector<std::string> defaults = {});
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// Both throw Error if the program has ended.
  void send(const void* data, size_t bytes);
  void receive(void* data, size_t bytes);

  /// Waits until it has something to say. An interrupt ends it, and throws Interrupted.
  void await_output();

  /// Ends its input and waits for it, or for an interrupt. Throws Error unless it succeeds.
  void finish();

 private:
  /// How the program failed, or nothing.
  std::string wait();
  /// The same, without waiting for the end of its output.
  std::string reap();
  /// Returns false at the end of its output.
  bool drop_output() const;
  [[noreturn]] void fail_as_ended();

  std::string name_;
  int channel_ = -1;
  int id_ = -1;
};

}  // namespace kiln

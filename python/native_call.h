#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

/// Releases the GIL for its lifetime, and makes a fork wait for its end. So a forked child never
/// inherits a held lock, or a session or a compilation that is half done.
class NativeCall {
 public:
  NativeCall();
  NativeCall(const NativeCall&) = delete;
  NativeCall& operator=(const NativeCall&) = delete;
  ~NativeCall();

 private:
  PyThreadState* thread_;
};

template <typename Work>
auto without_gil(const Work& work) {
  const NativeCall call;
  return work();
}

/// Registers with Python the hooks that NativeCall needs.
void watch_forks();

}  // namespace kiln::python

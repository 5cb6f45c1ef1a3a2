#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include "front/front.h"

namespace kiln::python {

/// Releases the GIL for its lifetime, and makes a fork wait for its end. So a forked child never
/// inherits a held lock, or a session or a compilation that is half done.
///
/// A compilation and a model's loops run Python's signal handlers now and then. If one raises an
/// exception, that stays set, and the work ends with Interrupted.
class NativeCall : private InterruptWatch {
 public:
  NativeCall();
  NativeCall(const NativeCall&) = delete;
  NativeCall& operator=(const NativeCall&) = delete;
  ~NativeCall() override;

 private:
  bool wants_to_stop() noexcept override;

  PyThreadState* thread_;
  std::chrono::steady_clock::time_point next_check_;
};

template <typename Work>
auto without_gil(const Work& work) {
  const NativeCall call;
  return work();
}

/// Registers with Python the hooks that NativeCall needs.
void watch_forks();

}  // namespace kiln::python

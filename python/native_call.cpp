#include "native_call.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace kiln::python {
namespace {

namespace nb = nanobind;

// Counters and not a shared mutex, which would cost each call more and could starve a fork.
std::atomic<int> calls_in_progress;
std::atomic<int> forks_in_progress;

void wait_for_zero(const std::atomic<int>& counter) {
  while (counter > 0) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

/// Python ends a daemon thread that asks for the GIL during shutdown by unwinding its stack, which
/// would release objects without the GIL and then abort the process. Such a thread stays here.
void take_gil(PyThreadState* thread) {
  struct Trap {
    bool is_set = true;
    ~Trap() {
      while (is_set) {
        pause();
      }
    }
  } trap;
  PyEval_RestoreThread(thread);
  trap.is_set = false;
}

void before_fork() {
  ++forks_in_progress;
  const nb::gil_scoped_release release;
  wait_for_zero(calls_in_progress);
}

void after_fork_in_parent() {
  --forks_in_progress;
}

void after_fork_in_child() {
  forks_in_progress = 0;
  calls_in_progress = 0;
}

}  // namespace

NativeCall::NativeCall() : thread_(PyEval_SaveThread()) {
  for (++calls_in_progress; forks_in_progress > 0; ++calls_in_progress) {
    --calls_in_progress;
    wait_for_zero(forks_in_progress);
  }
}

NativeCall::~NativeCall() {
  --calls_in_progress;
  take_gil(thread_);
}

void watch_forks() {
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(&before_fork),
      nb::arg("after_in_parent") = nb::cpp_function(&after_fork_in_parent),
      nb::arg("after_in_child") = nb::cpp_function(&after_fork_in_child));
}

}  // namespace kiln::python

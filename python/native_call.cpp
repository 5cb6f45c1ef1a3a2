#include "native_call.h"

#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <thread>

namespace kiln::python {
namespace {

namespace nb = nanobind;

// Counters and not a shared mutex, which would cost each call more and could starve a fork.
std::atomic<int> calls_in_progress;
std::atomic<int> forks_in_progress;

/// The calls that are running a signal handler. A fork from there cannot wait for them.
thread_local int suspended_calls = 0;

void wait_until_at_most(int most, const std::atomic<int>& counter) {
  while (counter > most) {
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
  wait_until_at_most(suspended_calls, calls_in_progress);
}

void after_fork_in_parent() {
  --forks_in_progress;
}

void after_fork_in_child() {
  forks_in_progress = 0;
  calls_in_progress = suspended_calls;
}

}  // namespace

NativeCall::NativeCall() : thread_(PyEval_SaveThread()) {
  // A fork is already waiting for the call that a nested one suspends.
  for (++calls_in_progress; forks_in_progress > 0 && !is_nested(); ++calls_in_progress) {
    --calls_in_progress;
    wait_until_at_most(0, forks_in_progress);
  }
}

NativeCall::~NativeCall() {
  --calls_in_progress;
  take_gil(thread_);
}

bool NativeCall::wants_to_stop() noexcept {
  // Taking the GIL from a busy thread costs 5 ms, so a short run never does.
  constexpr auto kInterval = std::chrono::milliseconds(200);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_check_) {
    return false;
  }
  const bool is_first = next_check_ == decltype(next_check_)();
  next_check_ = now + kInterval;
  // Only the main thread runs handlers.
  if (is_first || gettid() != getpid()) {
    return false;
  }
  std::fenv_t mode_of_run{};
  std::fegetenv(&mode_of_run);
  std::fesetenv(FE_DFL_ENV);
  take_gil(thread_);
  ++suspended_calls;
  const bool has_raised = PyErr_CheckSignals() != 0;
  --suspended_calls;
  thread_ = PyEval_SaveThread();
  std::fesetenv(&mode_of_run);
  return has_raised;
}

void watch_forks() {
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(&before_fork),
      nb::arg("after_in_parent") = nb::cpp_function(&after_fork_in_parent),
      nb::arg("after_in_child") = nb::cpp_function(&after_fork_in_child));
}

}  // namespace kiln::python

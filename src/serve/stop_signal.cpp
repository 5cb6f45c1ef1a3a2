#include "serve/stop_signal.h"

#include <csignal>
#include <cstdlib>

namespace kiln::serve {
namespace {

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

StopSignal::StopSignal() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // A log that nobody reads any more must not end the server.
  listener_ = std::jthread([this](const std::stop_token& stop) { listen(stop); });
}

void StopSignal::listen(const std::stop_token& stop) {
  constexpr timespec kTick = {.tv_nsec = 100'000'000};
  const sigset_t signals = stop_signals();
  while (!stop.stop_requested()) {
    if (const int number = sigtimedwait(&signals, nullptr, &kTick); number > 0) {
      const std::scoped_lock lock(mutex_);
      if (has_come_.exchange(true)) {
        std::_Exit(128 + number);
      }
      change_.notify_all();
    }
  }
}

bool StopSignal::wait_until(Clock::time_point time) {
  std::unique_lock lock(mutex_);
  return change_.wait_until(lock, time, [&] { return has_come_.load(); });
}

}  // namespace kiln::serve

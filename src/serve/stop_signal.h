#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "serve/status.h"

namespace kiln::serve {

/// Takes SIGTERM and SIGINT for the process, which must have no other thread yet. The first asks
/// the server to stop, and a second ends the process at once.
class StopSignal {
 public:
  StopSignal();

  const std::atomic<bool>& has_come() const { return has_come_; }

  /// Returns whether it has come by that time.
  bool wait_until(Clock::time_point time);

 private:
  void listen(const std::stop_token& stop);

  std::atomic<bool> has_come_ = false;
  std::mutex mutex_;
  std::condition_variable change_;
  std::jthread listener_;
};

}  // namespace kiln::serve

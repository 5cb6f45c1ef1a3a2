#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "kiln/error.h"

namespace kiln {

/// A lock that refuses its own thread, which one of Python's signal handlers can bring back in the
/// middle of a run or a compilation.
class Turns {
 public:
  void lock() {
    if (holder_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
      throw Error("a signal handler cannot use the model that it interrupts");
    }
    mutex_.lock();
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }

  void unlock() {
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace kiln

#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "serve/status.h"

namespace kiln::serve {

/// Runs jobs in order, a few at a time. A job must not throw.
class Workers {
 public:
  using Job = std::function<void()>;

  explicit Workers(int count);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { stop(); }

  void post(Job job, Clock::time_point when = Clock::now());

  /// Runs it on this thread if it could start at once, which saves waking another. It counts as one
  /// of the few, so a caller with one thread more than `count` always has one free.
  void run_or_post(Job job);

  /// Waits for the jobs that have started on its own threads. All others are dropped.
  void stop();

 private:
  void work();
  bool has_due_job() const { return !jobs_.empty() && jobs_.begin()->first <= Clock::now(); }
  void run(Job job, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable change_;
  std::multimap<Clock::time_point, Job> jobs_;
  int free_;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace kiln::serve

#include "serve/run/workers.h"

#include <utility>

namespace kiln::serve {

Workers::Workers(int count) : free_(count) {
  try {
    while (std::ssize(threads_) < count) {
      threads_.emplace_back([this] { work(); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

void Workers::post(Job job, Clock::time_point when) {
  std::unique_lock lock(mutex_);
  if (!is_stopping_) {
    jobs_.emplace(when, std::move(job));
    const bool can_start = free_ > 0;
    lock.unlock();
    if (can_start) {
      change_.notify_one();
    }
  }
}

void Workers::run_or_post(Job job) {
  std::unique_lock lock(mutex_);
  if (free_ == 0 || is_stopping_ || has_due_job()) {
    lock.unlock();
    post(std::move(job));
    return;
  }
  run(std::move(job), lock);
  if (!jobs_.empty()) {
    change_.notify_one();
  }
}

void Workers::run(Job job, std::unique_lock<std::mutex>& lock) {
  --free_;
  lock.unlock();
  std::exchange(job, nullptr)();
  lock.lock();
  ++free_;
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    if (free_ == 0 || jobs_.empty()) {
      change_.wait(lock);
    } else if (!has_due_job()) {
      const Clock::time_point next = jobs_.begin()->first;
      change_.wait_until(lock, next);
    } else {
      Job job = std::move(jobs_.extract(jobs_.begin()).mapped());
      if (!jobs_.empty() && free_ > 1) {
        change_.notify_one();  // This thread may have been the one to wait for the next.
      }
      run(std::move(job), lock);
    }
  }
}

void Workers::stop() {
  std::multimap<Clock::time_point, Job> dropped;
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    dropped.swap(jobs_);
  }
  change_.notify_all();
  for (std::thread& thread : std::exchange(threads_, {})) {
    thread.join();
  }
}

}  // namespace kiln::serve

#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "serve/models/model_manager.h"
#include "serve/protocol/work.h"
#include "serve/run/metrics.h"

namespace kiln::serve {

/// A request to run a model, as it comes from the network.
struct Request {
  /// For the metrics, as in "Predict" and "GRPC".
  std::string_view api;
  std::string_view protocol;
  /// Parses it. Throws Error.
  std::function<Work(Finder)> read;
  Clock::time_point deadline = Clock::time_point::max();
  /// May be null.
  std::shared_ptr<const std::atomic<bool>> is_cancelled;
  /// Called once, on any thread.
  std::function<void(Reply)> respond;
};

class Calls;

/// A request on its way. One thread works on it at a time, but any may answer it.
class Call {
 public:
  Call(Calls& calls, Request request);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// Fills `work`. Throws Error.
  void read(const ModelManager& models);

  /// Only the first counts.
  void answer(Reply reply);
  /// Whether there is no use in going on.
  bool is_over() const { return is_answered_ || (is_cancelled_ && *is_cancelled_); }

  const Run& next_run() const { return work.runs[results.size()]; }

  const std::string_view api;
  const Clock::time_point deadline;
  Work work;
  /// Of the runs that are done.
  std::vector<NamedArrays> results;

 private:
  friend class Calls;

  Calls& calls_;
  const std::string_view protocol_;
  const Clock::time_point start_ = Clock::now();
  const std::shared_ptr<const std::atomic<bool>> is_cancelled_;
  std::function<Work(Finder)> read_;
  std::function<void(Reply)> respond_;
  std::atomic<bool> is_answered_ = false;
  /// Both are under the lock of `calls_`.
  std::string model_;
  std::list<std::weak_ptr<Call>>::iterator place_;
};

/// The requests that have been admitted. Any thread may use it.
class Calls {
 public:
  Calls(Metrics& metrics, size_t limit) : metrics_(metrics), limit_(limit) {}

  /// Null if it had to refuse the request, which it has then answered.
  std::shared_ptr<Call> admit(Request request);

  /// Answers those that were cancelled or are past their deadline.
  void answer_overdue();
  /// Answers all, and refuses any more.
  void close();

  /// A call that was answered early counts for as long as it holds memory.
  size_t size() const;

 private:
  friend class Call;

  std::vector<std::shared_ptr<Call>> all() const;

  Metrics& metrics_;
  const size_t limit_;
  mutable std::mutex mutex_;
  std::list<std::weak_ptr<Call>> calls_;
  bool is_closed_ = false;
};

}  // namespace kiln::serve

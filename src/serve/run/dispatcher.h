#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "serve/run/batches.h"
#include "serve/run/workers.h"

namespace kiln::serve {

/// Takes requests through parsing, batching, compiling and running. No thread that runs models ever
/// waits: a request that needs the compiler, a batch or a model's state is set aside.
class Dispatcher {
 public:
  /// The first three must outlive it.
  Dispatcher(const Settings& settings, const ModelManager& models, Metrics& metrics,
             std::optional<Batching> batching);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() { stop(); }

  /// How many models may run at once.
  static int count_workers(const Settings& settings);

  /// It may do the work on this thread.
  void submit(Request request);

  size_t queued_requests() const { return calls_.size(); }

  /// Answers every request that is left, and refuses any more.
  void stop();

 private:
  using CallPointer = std::shared_ptr<Call>;

  void watch_deadlines();
  /// Starts the call's next run, or else answers it.
  void advance(const CallPointer& call);
  void run_alone(const CallPointer& call, bool has_turn = false);
  void compile_and_retry(const CallPointer& call, Compilation compilation);
  void compile_if_idle(Compilation compilation);
  void run_batch(Batch batch);
  /// Nothing if the calls must run alone.
  std::optional<std::vector<NamedArrays>> run_together(const Batch& batch);
  /// Runs `step`, and answers the call if it throws.
  void attempt(Call& call, FunctionRef<void()> step);

  const Settings& settings_;
  const ModelManager& models_;
  Metrics& metrics_;
  const std::optional<Batching> batching_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<int64_t> compilations_ = 0;
  Calls calls_;
  Batches batches_;
  Workers runners_;
  Workers compilers_;
  Workers clock_{1};
};

}  // namespace kiln::serve

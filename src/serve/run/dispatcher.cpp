#include "serve/run/dispatcher.h"

#include <algorithm>

#include "serve/watch.h"
#include "support/limits.h"
#include "support/strings.h"

namespace kiln::serve {
namespace {

/// A signature's batches are believed once this many have agreed with their requests alone.
constexpr int kCheckedBatches = 8;

bool have_equal_inputs(const std::shared_ptr<Call>& a, const std::shared_ptr<Call>& b) {
  return std::ranges::equal(a->next_run().inputs, b->next_run().inputs, {}, &NamedArray::array,
                            &NamedArray::array);
}

}  // namespace

Dispatcher::Dispatcher(const Settings& settings, const ModelManager& models, Metrics& metrics,
                       std::optional<Batching> batching)
    : settings_(settings),
      models_(models),
      metrics_(metrics),
      batching_(batching),
      calls_(metrics, settings.limits.queue),
      batches_(batching ? batching->most_rows : 0),
      runners_(count_workers(settings)),
      compilers_(std::max(2, settings.threads / 4)) {
  watch_deadlines();
}

int Dispatcher::count_workers(const Settings& settings) {
  return std::max(1, settings.threads / settings.options.threads);
}

void Dispatcher::watch_deadlines() {
  constexpr std::chrono::milliseconds kTick(20);
  calls_.answer_overdue();
  clock_.post([this] { watch_deadlines(); }, Clock::now() + kTick);
}

void Dispatcher::stop() {
  is_stopping_ = true;
  calls_.close();
  clock_.stop();
  compilers_.stop();
  runners_.stop();
  batches_.clear();
}

void Dispatcher::attempt(Call& call, FunctionRef<void()> step) {
  const LimitScope limits(settings_.options.limits);
  try {
    try {
      step();
    } catch (const Refusal&) {
      throw;
    } catch (const InternalError& error) {
      log("error: {}", error.what());
      throw;
    } catch (const Error& error) {
      if (call.results.size() < call.work.runs.size()) {
        blame_shapes(*call.next_run().signature, call.next_run().inputs, error.what());
      }
      throw;
    }
  } catch (const std::exception&) {
    call.answer(describe_failure());
  }
}

void Dispatcher::submit(Request request) {
  CallPointer call = calls_.admit(std::move(request));
  if (!call) {
    return;
  }
  runners_.run_or_post([this, call = std::move(call)] {
    if (!call->is_over()) {
      attempt(*call, [&] { call->read(models_); });
      advance(call);
    }
  });
}

void Dispatcher::advance(const CallPointer& call) {
  if (call->is_over()) {
    return;
  }
  if (call->results.size() == call->work.runs.size()) {
    attempt(*call, [&] { call->answer({Code::Ok, call->work.answer(call->results)}); });
  } else if (!batches_.takes(*call)) {
    run_alone(call);
  } else {
    Batches::Outcome outcome = batches_.add(call);
    if (outcome.close) {
      runners_.post([this, close = std::move(outcome.close)] { run_batch(close()); },
                    Clock::now() + batching_->wait);
    }
    for (Batch& batch : outcome.full) {
      run_batch(std::move(batch));
    }
  }
}

void Dispatcher::run_alone(const CallPointer& call, bool has_turn) {
  Servable& servable = *call->work.servable;
  Servable::Leftovers leftovers;
  std::optional<NamedArrays> outputs;
  Compilation needed;
  if (call->is_over()) {
    leftovers.next = has_turn ? servable.pass_turn() : nullptr;
  } else {
    attempt(*call, [&] {
      const Watch watch([&] { return call->is_over(); });
      const Clock::time_point start = Clock::now();
      try {
        const auto retry = [this, call] { run_alone(call, /*has_turn=*/true); };
        outputs = servable.run(*call->next_run().signature, call->next_run().inputs, leftovers,
                               retry, has_turn);
      } catch (const NeedsCompiling& needs) {
        needed = needs.compile;
      }
      if (outputs) {
        metrics_.count_run(servable.name(), call->api, Clock::now() - start);
      }
    });
  }
  if (leftovers.next) {
    runners_.post(std::move(leftovers.next));
  }
  if (needed) {
    compile_and_retry(call, std::move(needed));
  } else if (outputs) {
    call->results.push_back(std::move(*outputs));
    advance(call);
    compile_if_idle(std::move(leftovers.compilation));
  }
}

void Dispatcher::compile_and_retry(const CallPointer& call, Compilation compilation) {
  // Requests with ever new shapes must leave room in the queue for the others.
  if (++compilations_ > std::max<int64_t>(settings_.limits.queue / 2, 1)) {
    --compilations_;
    call->answer({Code::Unavailable, "too many requests are waiting for code for their shapes"});
    return;
  }
  compilers_.post([this, call, compilation = std::move(compilation)] {
    if (!call->is_over()) {
      // It goes on past the call's deadline, or a client in a hurry would never get its code.
      const Watch watch([&] { return is_stopping_.load(); });
      attempt(*call, [&] {
        compilation();
        call->work.servable->note_compiled(*call->next_run().signature, call->next_run().inputs);
      });
      runners_.post([this, call] { run_alone(call); });
    }
    --compilations_;
  });
}

void Dispatcher::compile_if_idle(Compilation compilation) {
  if (int64_t none = 0; !compilation || !compilations_.compare_exchange_strong(none, 1)) {
    return;
  }
  compilers_.post([this, compilation = std::move(compilation)] {
    try {
      const Watch watch([&] { return is_stopping_.load(); });
      compilation();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Requests are answered without it.
    }
    --compilations_;
  });
}

void Dispatcher::run_batch(Batch batch) {
  std::optional<std::vector<NamedArrays>> results;
  if (batch.calls.size() > 1) {
    results = run_together(batch);
  }
  for (size_t i = 0; i < batch.calls.size(); ++i) {
    const CallPointer& call = batch.calls[i];
    if (results) {
      call->results.push_back(std::move((*results)[i]));
      advance(call);
    } else if (batch.calls.size() == 1) {
      run_alone(call);
    } else {
      runners_.post([this, call] { run_alone(call); });
    }
  }
}

std::optional<std::vector<NamedArrays>> Dispatcher::run_together(const Batch& batch) {
  const Call& first = *batch.calls.front();
  Servable& servable = *first.work.servable;
  const Signature& signature = *first.next_run().signature;
  std::atomic<int>& record = servable.batch_record(signature);
  const bool is_checked = record < kCheckedBatches;
  // Equal requests could not show that one reaches into another.
  const auto is_like_first = [&](const CallPointer& call) {
    return have_equal_inputs(call, batch.calls.front());
  };
  if (record < 0 || (is_checked && std::ranges::all_of(batch.calls, is_like_first))) {
    return std::nullopt;
  }

  // One request may never end, and the others need the time to run without it.
  const Clock::time_point start = Clock::now();
  Clock::time_point end = Clock::time_point::max();
  for (const CallPointer& call : batch.calls) {
    end = std::min(end, start + ((call->deadline - start) / 2));
  }
  const Watch watch(
      [&] { return Clock::now() > end || std::ranges::all_of(batch.calls, &Call::is_over); });
  const LimitScope limits(settings_.options.limits);
  try {
    Servable::Leftovers leftovers;
    const NamedArrays outputs =
        servable.run_without_state(signature, batch.join_inputs(), leftovers);
    metrics_.count_run(servable.name(), first.api, Clock::now() - start);
    compile_if_idle(std::move(leftovers.compilation));
    std::optional<std::vector<NamedArrays>> results = batch.split(outputs);
    for (size_t i = 0; is_checked && results && i < batch.calls.size(); ++i) {
      NamedArrays alone =
          servable.run_without_state(signature, batch.calls[i]->next_run().inputs, leftovers);
      if (agree(alone, (*results)[i])) {
        (*results)[i] = std::move(alone);
      } else {
        results.reset();
      }
    }
    if (!results && record.exchange(INT32_MIN) >= 0) {
      log("warning: the rows of {} depend on each other, so a signature of it is not batched",
          kiln::quoted(servable.name()));
    } else if (results && is_checked) {
      ++record;
    } else if (results) {
      metrics_.count_batch(servable.name(), batch.calls.size());
    }
    return results;
  } catch (const NeedsCompiling& needs) {
    compile_if_idle(needs.compile);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Each learns alone whether the fault is its own.
  }
  return std::nullopt;
}

}  // namespace kiln::serve

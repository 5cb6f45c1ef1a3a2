#include "serve/run/call.h"

#include <utility>

namespace kiln::serve {
namespace {

Reply stopping() {
  return {Code::Unavailable, "the server is stopping"};
}

}  // namespace

Call::Call(Calls& calls, Request request)
    : api(request.api),
      deadline(request.deadline),
      calls_(calls),
      protocol_(request.protocol),
      is_cancelled_(std::move(request.is_cancelled)),
      read_(std::move(request.read)),
      respond_(std::move(request.respond)) {}

Call::~Call() {
  // Work on a call is dropped only once it is over, or the workers stop.
  if (!is_answered_) {
    answer(is_over() ? Reply{Code::Cancelled, "the client has gone"} : stopping());
  }
  const std::scoped_lock lock(calls_.mutex_);
  calls_.calls_.erase(place_);
}

void Call::read(const ModelManager& models) {
  work = std::exchange(read_, nullptr)([&](const ModelChoice& choice) {
    if (models.is_configured(choice.name)) {
      const std::scoped_lock lock(calls_.mutex_);
      model_ = choice.name;
    }
    return models.find(choice);
  });
}

void Call::answer(Reply reply) {
  if (is_answered_.exchange(true)) {
    return;
  }
  std::unique_lock lock(calls_.mutex_);
  const std::string model = model_;
  lock.unlock();
  calls_.metrics_.count_request(model, api, protocol_, reply.code, Clock::now() - start_);
  std::exchange(respond_, nullptr)(std::move(reply));
}

std::shared_ptr<Call> Calls::admit(Request request) {
  std::unique_lock lock(mutex_);
  if (!is_closed_ && calls_.size() < limit_) {
    // Nothing may fail once the call exists, since its end takes the lock.
    std::list<std::weak_ptr<Call>> place(1);
    auto call = std::make_shared<Call>(*this, std::move(request));
    place.front() = call;
    call->place_ = place.begin();
    calls_.splice(calls_.end(), place);
    return call;
  }
  Reply reply = stopping();
  if (!is_closed_) {
    reply.content =
        fmt::format("the server's queue is full, at its --max_queued_requests of {}", limit_);
  }
  lock.unlock();
  metrics_.count_request("", request.api, request.protocol, reply.code, {});
  request.respond(std::move(reply));
  return nullptr;
}

std::vector<std::shared_ptr<Call>> Calls::all() const {
  std::vector<std::shared_ptr<Call>> live;
  const std::scoped_lock lock(mutex_);
  live.reserve(calls_.size());
  for (const std::weak_ptr<Call>& entry : calls_) {
    if (std::shared_ptr<Call> call = entry.lock()) {
      live.push_back(std::move(call));
    }
  }
  return live;
}

void Calls::answer_overdue() {
  const Clock::time_point now = Clock::now();
  for (const std::shared_ptr<Call>& call : all()) {
    if (call->deadline <= now) {
      call->answer({Code::DeadlineExceeded, "the request was not answered within its time"});
    } else if (call->is_over()) {
      call->answer({Code::Cancelled, "the client has gone"});
    }
  }
}

void Calls::close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  lock.unlock();
  for (const std::shared_ptr<Call>& call : all()) {
    call->answer(stopping());
  }
}

size_t Calls::size() const {
  const std::scoped_lock lock(mutex_);
  return calls_.size();
}

}  // namespace kiln::serve

#include "serve/models/servable.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace kiln::serve {

Sample Sample::of(const NamedArrays& arrays) {
  constexpr int64_t kMostValues = 64;
  Sample sample;
  for (const auto& [name, array] : arrays) {
    const bool is_kept = array.size() <= kMostValues && array.dtype() != DType::String;
    sample.inputs.push_back(
        {name, array.dtype(), array.shape(), is_kept ? std::optional(array) : std::nullopt});
  }
  return sample;
}

NamedArrays Sample::arrays() const {
  NamedArrays arrays;
  for (const auto& [name, dtype, shape, value] : inputs) {
    arrays.push_back({name, value ? *value : Array(dtype, shape)});
  }
  return arrays;
}

Servable::Servable(std::string name, int64_t version, Signatures signatures)
    : name_(std::move(name)), version_(version), signatures_(std::move(signatures)) {
  state_seat_.root.emplace(signatures_.root);
  for (const auto& [key, signature] : signatures_.by_key) {
    batch_records_[&signature] = 0;
  }
}

std::optional<NamedArrays> Servable::run(const Signature& signature, const NamedArrays& inputs,
                                         Leftovers& leftovers, const Job& retry, bool has_turn) {
  if (!has_state_) {
    try {
      return run_without_state(signature, inputs, leftovers);
    } catch (const NeedsState&) {
      // No run has changed a variable yet, so all that were answered were right.
      has_state_ = true;
    }
  }
  if (!has_turn) {
    const std::scoped_lock lock(mutex_);
    free_seats_.clear();
    if (std::exchange(is_state_taken_, true)) {
      waiting_for_state_.push_back(retry);
      return std::nullopt;
    }
  }
  try {
    NamedArrays outputs = run_in(state_seat_, signature, inputs, leftovers);
    leftovers.next = pass_turn();
    return outputs;
  } catch (...) {
    leftovers.next = pass_turn();
    throw;
  }
}

Servable::Job Servable::pass_turn() {
  const std::scoped_lock lock(mutex_);
  is_state_taken_ = !waiting_for_state_.empty();
  if (!is_state_taken_) {
    return nullptr;
  }
  Job next = std::move(waiting_for_state_.front());
  waiting_for_state_.pop_front();
  return next;
}

NamedArrays Servable::run_without_state(const Signature& signature, const NamedArrays& inputs,
                                        Leftovers& leftovers) {
  if (has_state_) {
    throw NeedsState();  // This signature may take for constants what another has changed.
  }
  std::unique_ptr<Seat> seat;
  if (const std::scoped_lock lock(mutex_); free_seats_.empty()) {
    seat = std::make_unique<Seat>();
  } else {
    seat = std::move(free_seats_.back());
    free_seats_.pop_back();
  }
  const auto give_back = [&] {
    const std::scoped_lock lock(mutex_);
    free_seats_.push_back(std::move(seat));
  };
  try {
    NamedArrays outputs = run_in(*seat, signature, inputs, leftovers);
    give_back();
    return outputs;
  } catch (...) {
    give_back();
    throw;
  }
}

NamedArrays Servable::run_in(Seat& seat, const Signature& signature, const NamedArrays& inputs,
                             Leftovers& leftovers) {
  auto found = seat.sessions.find(&signature.model);
  if (found == seat.sessions.end()) {
    // A lone signature has no other to share its variables with.
    const bool shares = seat.root && signatures_.by_key.size() > 1;
    Session session = shares ? seat.root->for_signature(signature.model.info().signature)
                             : Session(signature.model);
    SessionRules rules{[&seat](Compilation wanted) { seat.wanted = std::move(wanted); },
                       seat.root.has_value()};
    found = seat.sessions.emplace(&signature.model, with_rules(std::move(session), rules)).first;
  }
  NamedArrays outputs = found->second.run_named(inputs);
  leftovers.compilation = std::exchange(seat.wanted, nullptr);
  return outputs;
}

void Servable::note_compiled(const Signature& signature, const NamedArrays& inputs) {
  constexpr size_t kMostSamples = 6;
  Sample sample = Sample::of(inputs);
  const auto is_alike = [&](const Sample& known) {
    return std::ranges::equal(known.inputs, sample.inputs, {}, &Sample::Input::shape,
                              &Sample::Input::shape);
  };
  const std::scoped_lock lock(mutex_);
  std::vector<Sample>& samples = samples_[&signature.model];
  if (std::ranges::none_of(samples, is_alike)) {
    samples.erase(samples.begin(), samples.begin() + (samples.size() == kMostSamples ? 1 : 0));
    samples.push_back(std::move(sample));
  }
}

std::vector<Sample> Servable::samples(const std::string& key) const {
  const auto signature = signatures_.by_key.find(key);
  if (signature == signatures_.by_key.end()) {
    return {};
  }
  const std::scoped_lock lock(mutex_);
  const auto found = samples_.find(&signature->second.model);
  return found != samples_.end() ? found->second : std::vector<Sample>();
}

void blame_shapes(const Signature& signature, const NamedArrays& inputs, std::string_view cause) {
  const auto suits = [](int64_t declared, int64_t size) {
    return declared < 0 || size == declared;
  };
  for (const auto& [name, array] : inputs) {
    const TensorInfo& input = *signature.find_input(name);
    if (input.shape && !std::ranges::equal(*input.shape, array.shape(), suits) &&
        !cause.starts_with("the input '")) {
      fail("the input '{}' should be {}, but is {}, and so: {}", name, input.type_string(),
           array.type_string(), cause);
    }
  }
}

}  // namespace kiln::serve

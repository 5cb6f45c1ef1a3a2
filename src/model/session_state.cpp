#include "model/session_state.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "support/error.h"

namespace kiln {

void SessionState::reset() {
  stored_.clear();
  holder_ = nullptr;
}

void SessionState::reset(const std::set<std::string>& names) {
  if (!names.empty()) {
    take_back();
    std::erase_if(stored_, [&](const auto& entry) { return names.contains(entry.first); });
  }
}

std::map<std::string, SessionState::Stored> SessionState::save() {
  take_back();
  std::map<std::string, Stored> saved = stored_;
  std::erase_if(saved, [&](const auto& entry) { return drawn_.contains(entry.first); });
  return saved;
}

void SessionState::restore(const std::string& name, Stored value) {
  take_back();
  names_.insert(name);
  stored_[name] = std::move(value);
}

void SessionState::move_to(const std::shared_ptr<Running>& running) {
  const std::vector<Variable>& variables = running->specialization->program->variables();
  if (variables.empty()) {
    return;
  }
  take_back();
  if (!std::ranges::all_of(variables,
                           [&](const Variable& v) { return stored_.contains(v.name); })) {
    running->executor->reset();
  }
  for (const Variable& variable : variables) {
    if (variable.kind == StateKind::RandomSeed && !stored_.contains(variable.name)) {
      restore(variable.name, first_seed(variable));
    }
    const auto found = stored_.find(variable.name);
    if (found == stored_.end()) {
      names_.insert(variable.name);
    } else if (found->second.type == variable.type) {
      running->executor->write(variable, found->second.bytes);
    } else {
      fail(
          "the variable '{}' holds {}, but this run needs it to be {}\n"
          "hint: a variable keeps its shape until the session is reset",
          variable.name, found->second.type, variable.type);
    }
  }
  holder_ = running;
}

void SessionState::take_back() {
  if (!holder_) {
    return;
  }
  for (const Variable& variable : holder_->specialization->program->variables()) {
    Stored& stored = stored_[variable.name];
    stored.type = variable.type;
    stored.bytes = holder_->executor->read(variable);
  }
  holder_ = nullptr;
}

SessionState::Stored SessionState::first_seed(const Variable& variable) {
  uint64_t seed = seed_.value_or(0);
  if (!seed_) {
    std::random_device device;
    seed = std::uniform_int_distribution<uint64_t>()(device);
    drawn_.insert(variable.name);
  }
  Stored stored{variable.type, std::vector<std::byte>(sizeof(seed))};
  std::memcpy(stored.bytes.data(), &seed, sizeof(seed));
  return stored;
}

}  // namespace kiln

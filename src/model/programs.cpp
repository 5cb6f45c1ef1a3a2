#include "model/programs.h"

#include <algorithm>

namespace kiln {
namespace {

/// Older ones come back from the cache on disk.
constexpr size_t kProgramsKept = 16;

constexpr std::string_view kHistoryEnding = ".shapes";

}  // namespace

std::shared_ptr<const Specialization> Programs::find(const std::shared_ptr<const Cut>& cut,
                                                     const std::vector<Array>& inputs,
                                                     const std::set<std::string>& variables,
                                                     Fit fit) {
  if (auto found = find_at_hand(*cut, inputs, variables, fit)) {
    return found;
  }
  auto built = std::make_shared<const Specialization>(build(cut, inputs, variables, fit));
  const std::scoped_lock lock(kept_mutex_);
  kept_.push_front(built);
  kept_.resize(std::min(kept_.size(), kProgramsKept));
  return built;
}

std::shared_ptr<const Specialization> Programs::find_at_hand(const Cut& cut,
                                                             const std::vector<Array>& inputs,
                                                             const std::set<std::string>& variables,
                                                             Fit fit) {
  const std::scoped_lock lock(kept_mutex_);
  const auto found = find_fitting(kept_, fit, std::identity(), [&](const Specialization& program) {
    return program.accepts(cut, inputs) && program.follows(variables);
  });
  if (found == kept_.end()) {
    return nullptr;
  }
  std::rotate(kept_.begin(), found, found + 1);
  return kept_.front();
}

Specialization Programs::build(const std::shared_ptr<const Cut>& cut,
                               const std::vector<Array>& inputs,
                               const std::set<std::string>& variables, Fit fit) {
  const auto [entry, is_new] = histories_.try_emplace(cut.get(), ShapeHistory());
  std::optional<ShapeHistory>& history = entry->second;
  if (!options_.tuning.empty()) {
    history.reset();  // Tuned choices are for fixed shapes.
  } else if (is_new && !adopted_histories_.empty()) {
    if (const auto adopted = adopted_histories_.extract(history_key(*cut))) {
      history = ShapeHistory::restore(adopted.mapped().view);
    }
  }
  if (!history || fit == Fit::Special) {
    return specialize(builder_, cut, inputs, variables);
  }

  // Shapes that prove to be wrong must leave no trace.
  ShapeHistory next = *history;
  next.note(*cut, inputs);
  if (next.has_varied()) {
    if (auto general = generalize(builder_, cut, inputs, variables, next.groups())) {
      history = std::move(next);
      return std::move(*general);
    }
  }
  Specialization special = specialize(builder_, cut, inputs, variables);
  const bool takes_values =
      std::ranges::any_of(special.values, [](const auto& value) { return value.has_value(); });
  if (next.has_varied() || takes_values || !special.program->variables().empty()) {
    history.reset();
  } else {
    history = std::move(next);
  }
  return special;
}

std::string Programs::history_key(const Cut& cut) {
  return builder_.key_for(cut.request).text() + std::string(kHistoryEnding);
}

std::map<std::string, Bytes> Programs::compiled_code() {
  std::map<std::string, Bytes> code = builder_.compiled_code();
  code.insert(adopted_histories_.begin(), adopted_histories_.end());
  for (const auto& [cut, history] : histories_) {
    if (history && history->has_varied()) {
      code[history_key(*cut)] = Bytes::from_string(history->save());
    }
  }
  return code;
}

void Programs::adopt_code(const std::string& key, Bytes content) {
  if (key.ends_with(kHistoryEnding)) {
    adopted_histories_[key] = std::move(content);
  } else {
    builder_.adopt_code(key, std::move(content));
  }
}

}  // namespace kiln

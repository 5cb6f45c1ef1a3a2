#include "kiln/session.h"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "model/deliver.h"
#include "model/loaded_model.h"
#include "model/session_access.h"
#include "model/tensors.h"
#include "support/error.h"
#include "support/limits.h"

namespace kiln {
namespace {

/// Each holds an arena and threads.
constexpr size_t kExecutorsKept = 4;

/// Shapes that a general program has run this many times in a row get a special one. The number
/// doubles each time, so that compilations stay few whatever the traffic.
constexpr int64_t kFirstPatience = 100;

/// Grows by one in the child of each fork. Unlike getpid, it costs a run no system call.
int fork_depth() {
  static int depth = 0;
  [[maybe_unused]] static const int kWatched = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

std::string list_inputs(const std::vector<TensorInfo>& inputs) {
  std::string text;
  for (const TensorInfo& input : inputs) {
    text += fmt::format("\n  '{}' {}", input.name, input.type_string());
  }
  return text;
}

/// How arrays that arrive under some names reach the inputs of a cut.
struct Routing {
  std::vector<std::string> names;
  std::shared_ptr<const Cut> cut;
  /// For each input of the cut, the index of its name.
  std::vector<size_t> positions;

  std::vector<Array> arrange(const NamedArrays& arrays) const {
    std::vector<Array> inputs;
    inputs.reserve(positions.size());
    for (const size_t position : positions) {
      inputs.push_back(arrays[position].array);
    }
    return inputs;
  }
};

Routing route(LoadedModel& model, const NamedArrays& arrays) {
  Routing routing{.names = names_of(arrays)};
  routing.cut = model.cut_at(routing.names);
  const ModelInfo& info = routing.cut->info;
  const std::vector<std::optional<size_t>> positions = match_inputs(info, routing.names);
  std::vector<TensorInfo> missing;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (const std::optional<size_t> position = positions[i]) {
      routing.positions.push_back(*position);
    } else {
      missing.push_back(info.inputs[i]);
    }
  }
  if (std::ranges::any_of(missing, [](const TensorInfo& input) { return !input.dtype; })) {
    // No array could be given for it. Importing says which ops stand in the way.
    model.source().import(routing.cut->request);
  }
  if (!missing.empty()) {
    fail("no value was given for {}:{}", missing.size() == 1 ? "this input" : "these inputs",
         list_inputs(missing));
  }
  return routing;
}

}  // namespace

class Session::Implementation {
 public:
  Implementation(std::shared_ptr<LoadedModel> model, std::shared_ptr<SessionState> state)
      : model_(std::move(model)), state_(std::move(state)) {}

  std::unique_ptr<Implementation> for_signature(const std::string& key) {
    return std::make_unique<Implementation>(model_->for_signature(key), state_);
  }

  std::vector<Array> run(std::vector<Array> inputs) {
    const ModelInfo& info = model_->main_cut()->info;
    if (!info.why_names_are_needed.empty()) {
      std::string example;
      for (const TensorInfo& input : info.inputs) {
        example += fmt::format("{}{{{:?}, ...}}", example.empty() ? "" : ", ", input.name);
      }
      fail("{}\nhint: give them by name, as in session.run_named({{{}}})",
           info.why_names_are_needed, example);
    }
    return run_arranged(std::move(inputs));
  }

  std::vector<Array> run_arranged(std::vector<Array> inputs) {
    const std::vector<TensorInfo>& expected = model_->main_cut()->info.inputs;
    if (inputs.size() != expected.size()) {
      fail("got {} input(s), but the model takes {}{}{}", inputs.size(), expected.size(),
           expected.empty() ? "" : ":", list_inputs(expected));
    }
    return run_cut(model_->main_cut(), std::move(inputs));
  }

  NamedArrays run_named(const NamedArrays& arrays, const NamedArrays& into = {}) {
    if (!routing_.cut || !std::ranges::equal(arrays, routing_.names, {}, &NamedArray::name)) {
      routing_ = route(*model_, arrays);
    }
    const Destinations destinations = find_destinations(routing_.cut->info.outputs, into);
    std::vector<Array> outputs = run_cut(routing_.cut, routing_.arrange(arrays), destinations);
    deliver(outputs, destinations, routing_.cut->info.outputs);
    NamedArrays results;
    results.reserve(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      results.push_back({routing_.cut->info.outputs.at(i).name, std::move(outputs[i])});
    }
    return results;
  }

  SessionState& state() { return *state_; }

  void set_rules(SessionRules rules) { rules_ = std::move(rules); }

  void reset_recurrent_state() { state_->reset(recurrent_); }

  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

  std::vector<KernelProfile> profile() const {
    return running_.empty() ? std::vector<KernelProfile>() : running_.front()->executor->profile();
  }

 private:
  /// Only strings can hold tensors whose ranks are open. A run that finds another rank is repeated,
  /// unless it may have changed the state.
  std::vector<Array> run_cut(const std::shared_ptr<const Cut>& cut, std::vector<Array> inputs,
                             const Destinations& destinations = {}) {
    if (std::ranges::count(inputs, DType::String, &Array::dtype) == 0) {
      return run_program(cut, std::move(inputs), destinations);
    }
    std::shared_ptr<const Cut>& ranked = ranked_cuts_.try_emplace(cut, cut).first->second;
    std::set<OpenRanks> tried;
    for (std::shared_ptr<const Cut> next = ranked;;) {
      try {
        std::vector<Array> outputs = run_program(next, inputs, destinations);
        ranked = next;
        return outputs;
      } catch (const Error& error) {
        OpenRanks ranks = next->request.ranks;
        if (!learn_rank(error.what(), ranks) || !tried.insert(ranks).second ||
            !state_->names().empty()) {
          throw;
        }
        next = model_->with_ranks(cut, ranks);
      }
    }
  }

  std::vector<Array> run_program(const std::shared_ptr<const Cut>& cut, std::vector<Array> inputs,
                                 const Destinations& destinations) {
    const LimitScope limits(model_->options().limits);
    if (fork_depth_ != fork_depth()) {
      leave_parent();
    }
    if (!repeats_last_run(*cut, inputs)) {
      adapt(*cut, inputs);
      choose_program(cut, inputs, Fit::MayBeGeneral);
    }
    if (!running_.front()->specialization->is_general()) {
      repeats_ = 0;
      return run_chosen(inputs, destinations);
    }
    if (!stays_hot(inputs) || puts_off_special(cut, inputs)) {
      try {
        // The inputs must stay as they are, since this run may have to be repeated.
        return run_chosen(inputs, {});
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // A special program has the answer, or else the better message.
      }
    }
    choose_program(cut, inputs, Fit::Special);
    return run_chosen(inputs, destinations);
  }

  std::vector<Array> run_chosen(std::vector<Array>& inputs, const Destinations& destinations) {
    const std::shared_ptr<Running>& current = running_.front();
    state_->lend_to(current);
    current->specialization->drop_compiled_in(inputs);
    return current->executor->run_into(inputs, destinations);
  }

  /// Counts a run of a general program, and says whether its shapes have earned a special one.
  bool stays_hot(const std::vector<Array>& inputs) {
    if (!std::ranges::equal(inputs, repeated_shapes_, {}, &Array::shape)) {
      repeats_ = 0;
      repeated_shapes_.resize(inputs.size());
      std::ranges::transform(inputs, repeated_shapes_.begin(), &Array::shape);
    }
    if (++repeats_ < patience_) {
      return false;
    }
    patience_ *= 2;
    return true;
  }

  /// Whether the special program is left to be built elsewhere, while the general one goes on.
  bool puts_off_special(const std::shared_ptr<const Cut>& cut, const std::vector<Array>& inputs) {
    if (!rules_ || model_->specialization_at_hand(*cut, inputs, variables(), Fit::Special)) {
      return false;
    }
    rules_->compile_later(compilation_for(cut, inputs, Fit::Special));
    return true;
  }

  Compilation compilation_for(const std::shared_ptr<const Cut>& cut,
                              const std::vector<Array>& inputs, Fit fit) const {
    return [model = model_, cut, inputs, variables = variables(), fit] {
      const LimitScope limits(model->options().limits);
      model->specialization_for(cut, inputs, variables, fit);
    };
  }

  /// Those that a program must not take for constants.
  const std::set<std::string>& variables() const {
    static const std::set<std::string> kNone;
    return model_->source().freezes_variables() ? state_->names() : kNone;
  }

  std::shared_ptr<const Specialization> obtain(const std::shared_ptr<const Cut>& cut,
                                               const std::vector<Array>& inputs, Fit fit) {
    auto found = model_->specialization_at_hand(*cut, inputs, variables(), fit);
    if (!rules_) {
      return found ? found : model_->specialization_for(cut, inputs, variables(), fit);
    }
    if (!found) {
      throw NeedsCompiling(compilation_for(cut, inputs, fit));
    }
    if (!rules_->may_have_state && !found->program->variables().empty()) {
      throw NeedsState();
    }
    return found;
  }

  /// The child of a fork must not repeat its parent's random numbers. It has none of its executors'
  /// threads either, so new executors take over the state.
  void leave_parent() {
    fork_depth_ = fork_depth();
    state_->forget_drawn_seed();
    if (model_->options().threads > 1 && model_->options().runner.empty()) {
      running_.clear();
    }
  }

  bool repeats_last_run(const Cut& cut, const std::vector<Array>& inputs) const {
    return !running_.empty() && !running_.front()->specialization->is_general() &&
           variables_followed_ == state_->names().size() &&
           std::ranges::equal(inputs, cut.info.inputs, {}, &Array::dtype, &TensorInfo::dtype) &&
           running_.front()->specialization->accepts(cut, inputs);
  }

  void adapt(const Cut& cut, std::vector<Array>& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      std::string note = adapt_to_input(inputs[i], cut.info.inputs[i]);
      if (!note.empty() && notes_made_.insert(note).second) {
        notes_.push_back(std::move(note));
      }
    }
  }

  /// Brings a program for the inputs to the front. One that takes variables for constants is
  /// faster, and stays right until another program has held them.
  void choose_program(const std::shared_ptr<const Cut>& cut, const std::vector<Array>& inputs,
                      Fit fit) {
    if (variables_followed_ != state_->names().size()) {
      std::erase_if(running_, [&](const auto& running) {
        return !running->specialization->follows(variables());
      });
      variables_followed_ = state_->names().size();
    }
    auto found =
        find_fitting(running_, fit, std::mem_fn(&Running::specialization),
                     [&](const Specialization& program) { return program.accepts(*cut, inputs); });
    if (found == running_.end()) {
      const auto specialization = obtain(cut, inputs, fit);
      for (const Variable& variable : specialization->program->variables()) {
        if (variable.kind == StateKind::Recurrent) {
          recurrent_.insert(variable.name);
        }
      }
      if (running_.size() == kExecutorsKept) {
        running_.pop_back();
      }
      running_.push_back(std::make_shared<Running>(
          specialization, specialization->program->start(model_->options().threads)));
      found = running_.end() - 1;
    }
    std::rotate(running_.begin(), found, found + 1);
  }

  std::shared_ptr<LoadedModel> model_;
  std::shared_ptr<SessionState> state_;
  std::optional<SessionRules> rules_;
  /// That of the last run by name.
  Routing routing_;
  /// For each cut that takes strings, the same with the ranks of its last run.
  std::map<std::shared_ptr<const Cut>, std::shared_ptr<const Cut>> ranked_cuts_;
  /// The most recently used first.
  std::vector<std::shared_ptr<Running>> running_;
  /// How many names the state had when those were last checked against them.
  size_t variables_followed_ = 0;
  std::vector<std::vector<int64_t>> repeated_shapes_;
  int64_t repeats_ = 0;
  int64_t patience_ = kFirstPatience;
  std::set<std::string> recurrent_;
  int fork_depth_ = fork_depth();
  std::vector<std::string> notes_;
  std::set<std::string> notes_made_;
};

Session::Session(const Model& model)
    : implementation_(std::make_unique<Implementation>(
          model.loaded_, std::make_shared<SessionState>(model.loaded_->options().seed))) {}
Session::Session(std::unique_ptr<Implementation> implementation)
    : implementation_(std::move(implementation)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

std::vector<Array> Session::run(std::vector<Array> inputs) {
  return implementation_->run(std::move(inputs));
}

NamedArrays Session::run_named(const NamedArrays& inputs) {
  return implementation_->run_named(inputs);
}

NamedArrays Session::run_into(const NamedArrays& inputs, const NamedArrays& outputs) {
  return implementation_->run_named(inputs, outputs);
}

Session Session::for_signature(const std::string& key) {
  return Session(implementation_->for_signature(key));
}

void Session::reset() {
  implementation_->state().reset();
}

std::vector<std::string> Session::take_notes() {
  return implementation_->take_notes();
}

std::vector<KernelProfile> Session::profile() const {
  return implementation_->profile();
}

SessionState& SessionAccess::state(Session& session) {
  return session.implementation_->state();
}

std::vector<Array> SessionAccess::run_arranged(Session& session, std::vector<Array> inputs) {
  return session.implementation_->run_arranged(std::move(inputs));
}

void SessionAccess::reset_recurrent_state(Session& session) {
  session.implementation_->reset_recurrent_state();
}

void SessionAccess::set_rules(Session& session, SessionRules rules) {
  session.implementation_->set_rules(std::move(rules));
}

void SessionAccess::compile_for(const Model& model, const NamedArrays& inputs) {
  const LimitScope limits(loaded(model).options().limits);
  const Routing routing = route(loaded(model), inputs);
  std::vector<Array> arrays = routing.arrange(inputs);
  for (size_t i = 0; i < arrays.size(); ++i) {
    adapt_to_input(arrays[i], routing.cut->info.inputs[i]);
  }
  loaded(model).specialization_for(routing.cut, arrays, {}, Fit::MayBeGeneral);
}

}  // namespace kiln

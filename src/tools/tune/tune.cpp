// Every layer tries one candidate in each build of the whole model, so each is timed with the
// caches as it will find them, and a round takes one compilation however many layers there are.

#include "tools/tune/tune.h"

#include <algorithm>
#include <chrono>

#include "model/loaded_model.h"
#include "model/pipeline.h"
#include "model/tensors.h"
#include "support/error.h"
#include "target/find_target.h"
#include "tools/tune/trial.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

/// The search for one layer. It goes on from the neighbours of the best choice so far.
struct Search {
  std::vector<plan::Choices> waiting;
  std::vector<plan::Choices> tried;
  std::optional<plan::Choices> best;
  double best_ratio = 1;

  std::optional<plan::Choices> next() {
    std::erase_if(waiting,
                  [&](const auto& choices) { return std::ranges::count(tried, choices) > 0; });
    return waiting.empty() ? std::nullopt : std::optional(tried.emplace_back(waiting.front()));
  }
};

class Tuner {
 public:
  Tuner(LoadedModel& model, const NamedArrays& named, double seconds)
      : model_(model),
        seconds_(seconds),
        best_{instructions_of(find_targets(model.options().target).at(0))} {
    const std::shared_ptr<const Cut> cut = model.cut_at(names_of(named));
    for (const std::optional<size_t> place : match_inputs(cut->info, names_of(named))) {
      const TensorInfo& input = cut->info.inputs[inputs_.size()];
      adapt_to_input(inputs_.emplace_back(named.at(place.value_or(named.size())).array), input);
    }
    const auto specialization = model.specialization_for(cut, inputs_, {}, Fit::Special);
    request_ = specialization->request_for(inputs_);
    specialization->drop_compiled_in(inputs_);
  }

  TuneReport run() {
    const Tuning none = best_;
    tune_bands();
    tune_layers();
    Trial plain = build(none, false);
    Trial tuned = build(best_, false);
    const Contest whole = race(plain, tuned, inputs_).at("");
    best_ = whole.ratio < 1 ? best_ : none;
    const bool changes = best_.plan != none.plan || !best_.layers.empty();
    report_.tuning = to_string(best_);
    report_.changed_layers = static_cast<int>(best_.layers.size());
    report_.default_seconds = whole.holder_seconds;
    report_.tuned_seconds = whole.holder_seconds * (changes ? whole.ratio : 1);
    return report_;
  }

 private:
  double elapsed() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  /// Whether a round fits before this share of the time is over, with the closing ones after it.
  bool has_time(double share) const {
    constexpr int kClosingRounds = 3;
    const double round = elapsed() / std::max(builds_, 1);
    return elapsed() + ((1 + kClosingRounds) * round) < share * seconds_;
  }

  Trial build(const Tuning& tuning, bool times_kernels) {
    Options options = model_.options();
    options.tuning = to_string(tuning);
    options.profile = times_kernels;
    ++builds_;
    return {
        compile_to_load(import_graph(model_.source(), request_, options), Trial::kPrefix, options),
        options.threads};
  }

  void tune_bands() {
    constexpr double kShare = 0.3;
    if (!has_time(kShare)) {
      return;
    }
    Trial holder = build(best_, false);
    Tuning tuning = best_;
    double best_ratio = 1;
    for (const plan::Choices& choices :
         {plan::Choices{.cache = 50}, {.cache = 200}, {.bands = 0}}) {
      if (has_time(kShare)) {
        tuning.plan = choices;
        Trial challenger = build(tuning, false);
        const Contest whole = race(holder, challenger, inputs_).at("");
        ++report_.candidates;
        if (whole.is_won && whole.ratio < best_ratio) {
          best_ratio = whole.ratio;
          best_.plan = choices;
        }
      }
    }
  }

  void tune_layers() {
    Trial holder = build(best_, true);
    std::map<std::string, Search> searches;
    for (const TunableLayer& layer : holder.layers()) {
      if (!layer.key.empty()) {
        searches[layer.key].waiting = layer.alternatives;
      }
    }
    report_.layers = static_cast<int>(searches.size());
    while (!report_.is_complete && has_time(1)) {
      report_.is_complete = !try_next(holder, searches);
    }
    // The best of many noisy times is often only the luckiest, so it must win again.
    for (const auto& [key, search] : searches) {
      if (search.best) {
        best_.layers[key] = *search.best;
      }
    }
    if (!best_.layers.empty()) {
      Trial challenger = build(best_, true);
      std::map<std::string, Contest> contests = race(holder, challenger, inputs_);
      std::erase_if(best_.layers, [&](const auto& layer) { return !contests[layer.first].is_won; });
    }
  }

  /// Returns whether any layer had a candidate left.
  bool try_next(Trial& holder, std::map<std::string, Search>& searches) {
    Tuning tuning = best_;
    for (auto& [key, search] : searches) {
      if (const std::optional<plan::Choices> choices = search.next()) {
        tuning.layers[key] = *choices;
      }
    }
    if (tuning.layers.empty()) {
      return false;
    }
    report_.candidates += static_cast<int>(tuning.layers.size());
    Trial challenger = build(tuning, true);
    std::map<std::string, Contest> contests = race(holder, challenger, inputs_);
    for (const auto& [key, alternatives] : challenger.layers()) {
      const Contest& contest = contests[key];
      if (tuning.layers.contains(key) && contest.is_won &&
          contest.ratio < searches[key].best_ratio) {
        Search& search = searches[key];
        search.best = tuning.layers[key];
        search.best_ratio = contest.ratio;
        search.waiting = alternatives;
      }
    }
    return true;
  }

  LoadedModel& model_;
  double seconds_;
  Clock::time_point start_ = Clock::now();
  ImportOptions request_;
  std::vector<Array> inputs_;
  Tuning best_;
  int builds_ = 0;
  TuneReport report_;
};

}  // namespace

TuneReport tune(const Model& model, const NamedArrays& inputs, double seconds) {
  if (find_targets(loaded(model).options().target).size() > 1) {
    fail("a tuning is for one target, but '{}' names several", loaded(model).options().target);
  }
  return Tuner(loaded(model), inputs, seconds).run();
}

}  // namespace kiln

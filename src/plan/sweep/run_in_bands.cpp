#include "plan/sweep/run_in_bands.h"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "plan/memory/elide_copies.h"
#include "plan/memory/live_bytes.h"
#include "plan/sweep/band_sweep.h"

namespace kiln::plan {
namespace {

/// Bounds the search. Each border of a padded tensor counts as a layer.
constexpr size_t kMostLayers = 40;
constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

/// Consecutive steps of one list that all work row by row.
struct Run {
  /// The place of its first step in the list, and in the timeline.
  size_t position = 0;
  int moment = 0;
  std::vector<RowLayer> layers;
  /// Where the layers of each step start, and where the last one's end.
  std::vector<size_t> starts{0};

  size_t size() const { return starts.size() - 1; }
};

/// A chain within a run, with what it does to memory.
struct Candidate {
  Chain chain;
  /// The step after its last.
  size_t end = 0;
  /// The bytes of the buffers that stay whole while it runs.
  int64_t outer_bytes = 0;
  /// The peak if its steps ran one after another.
  int64_t unbanded_bytes = 0;
  /// What keeping its inner tensors in the cache saves.
  double saved_cycles = 0;
};

class Bander {
 public:
  Bander(Plan& plan, const Options& options)
      : plan_(plan),
        options_(options),
        timeline_(plan),
        live_(live_bytes(plan, timeline_)),
        unbanded_(live_) {
    std::unordered_map<const Step*, int> moments;
    for (int now = 0; now < timeline_.moments.size(); ++now) {
      moments[timeline_.moments[now].step] = now;
      if (options.favours_size && overwritable_operand(plan, timeline_, now)) {
        unbanded_[now] -=
            bytes_of(std::get<Kernel>(timeline_.moments[now].step->action).outputs[0].buffer);
      }
    }
    for_each_list(plan.steps,
                  [&](Steps& steps) { lists_.emplace_back(&steps, find_runs(steps, moments)); });
  }

  void rewrite() {
    const int64_t limit = memory_limit();
    // Inner lists come first, so no list has moved by the time that it is rewritten.
    for (const auto& [steps, runs] : lists_) {
      Steps result;
      auto next = steps->begin();
      for (const Run& run : runs) {
        const auto first = steps->begin() + run.position;
        std::move(next, first, std::back_inserter(result));
        rewrite_run(run, {first, run.size()}, limit, result);
        next = first + run.size();
      }
      std::move(next, steps->end(), std::back_inserter(result));
      *steps = std::move(result);
    }
  }

  /// The lowest peak that chains can give the plan, or `enough` if that is higher.
  int64_t lowest_peak(int64_t enough) const {
    std::vector<int64_t> outside_runs = unbanded_;
    for (const auto& [steps, runs] : lists_) {
      for (const Run& run : runs) {
        std::fill_n(outside_runs.begin() + run.moment, run.size(), 0);
      }
    }
    int64_t peak = std::max(std::ranges::max(outside_runs), enough);
    for (const auto& [steps, runs] : lists_) {
      for (const Run& run : runs) {
        peak = lowest_peak(run, peak);
      }
    }
    return peak;
  }

 private:
  int64_t bytes_of(int buffer) const { return working_bytes(plan_.buffers[buffer]); }

  /// Empty unless the step works row by row.
  std::vector<RowLayer> layers_of(const Step& step) const {
    if (!std::holds_alternative<Kernel>(step.action)) {
      return {};
    }
    std::vector<RowLayer> layers;
    for (const Step& part : with_fills_split({&step, 1})) {
      std::optional<RowLayer> layer = as_row_layer(std::get<Kernel>(part.action), plan_);
      if (!layer) {
        return {};
      }
      layers.push_back(std::move(*layer));
    }
    return layers;
  }

  std::vector<Run> find_runs(const Steps& steps,
                             const std::unordered_map<const Step*, int>& moments) const {
    std::vector<Run> runs;
    for (size_t i = 0; i < steps.size(); ++i) {
      std::vector<RowLayer> layers = layers_of(steps[i]);
      if (layers.empty()) {
        continue;
      }
      if (runs.empty() || runs.back().position + runs.back().size() != i) {
        runs.push_back({i, moments.at(&steps[i])});
      }
      Run& run = runs.back();
      std::ranges::move(layers, std::back_inserter(run.layers));
      run.starts.push_back(run.layers.size());
    }
    return runs;
  }

  double cycles_saved_in_cache(int buffer) const {
    // A tensor that leaves the cache is written back and fetched again.
    constexpr double kCyclesPerSpilledByte = 0.4;
    const auto cache = static_cast<double>(options_.target.level2_bytes);
    const auto bytes = static_cast<double>(estimate(plan_.buffers[buffer].bytes));
    const double spilled = std::clamp((bytes - (0.3 * cache)) / (0.6 * cache), 0.0, 1.0);
    // Even one that fits is better in a window, which leaves room for weights and stays on one
    // core.
    constexpr double kCyclesPerNearByte = 0.12;
    const bool is_near = options_.may_share() && bytes > std::max(cache / 6, 128e3);
    const double saved = (spilled * kCyclesPerSpilledByte) + (is_near ? kCyclesPerNearByte : 0);
    return bytes * (options_.choices.bands ? 1 : saved);
  }

  /// Visits the chains that start at a step and have an inner buffer, the shortest first.
  void for_each_candidate(const Run& run, size_t begin,
                          FunctionRef<void(const Candidate&)> visit) const {
    Candidate candidate{.outer_bytes = live_[run.moment + begin]};
    std::vector<int> begun;
    for (size_t i = begin; i < run.size() && run.starts[i + 1] - run.starts[begin] <= kMostLayers;
         ++i) {
      const int now = run.moment + static_cast<int>(i);
      const int written = run.layers[run.starts[i]].output.buffer;
      if (timeline_.uses[written].start() == now) {
        begun.push_back(written);
        candidate.outer_bytes += i == begin ? 0 : bytes_of(written);
      }
      std::erase_if(begun, [&](int buffer) {
        const bool is_inner = timeline_.uses[buffer].touches.back() == now;
        if (is_inner) {
          candidate.chain.inner.insert(buffer);
          candidate.outer_bytes -= bytes_of(buffer);
          candidate.saved_cycles += cycles_saved_in_cache(buffer);
        }
        return is_inner;
      });
      candidate.chain.layers =
          std::span(run.layers).first(run.starts[i + 1]).subspan(run.starts[begin]);
      candidate.end = i + 1;
      candidate.unbanded_bytes = std::max(candidate.unbanded_bytes, unbanded_[now]);
      if (!candidate.chain.inner.empty()) {
        visit(candidate);
      }
    }
  }

  /// The lowest peak that chains can give a run, or `enough` if that is higher.
  int64_t lowest_peak(const Run& run, int64_t enough) const {
    // By step, for the rest of the run from there on.
    std::vector<int64_t> peaks(run.size() + 1, enough);
    for (size_t i = run.size(); i-- > 0;) {
      peaks[i] = std::max(unbanded_[run.moment + i], peaks[i + 1]);
      for_each_candidate(run, i, [&](const Candidate& candidate) {
        const int64_t rest = peaks[candidate.end];
        if (std::max(candidate.outer_bytes, rest) >= peaks[i]) {
          return;
        }
        if (const std::optional<Bands> bands = bands_of(candidate.chain, 1, options_)) {
          peaks[i] = std::min(peaks[i], std::max(candidate.outer_bytes + bands->bytes, rest));
        }
      });
    }
    return peaks[0];
  }

  /// The bytes that may be live at once. Some choice of chains always stays within them.
  int64_t memory_limit() const {
    if (!options_.favours_size || options_.choices.bands) {
      return kNoLimit;
    }
    if (options_.live_bytes_goal) {
      return lowest_peak(*options_.live_bytes_goal);
    }
    // Thin bands cost code and time, so unless they are asked for they must save a good part.
    const int64_t unbanded = std::ranges::max(unbanded_);
    const int64_t lowest = lowest_peak(0);
    return lowest <= unbanded - (unbanded / 4) ? lowest : unbanded;
  }

  std::optional<Bands> choose_bands(const Candidate& candidate, int64_t limit) const {
    const bool is_needed = candidate.unbanded_bytes > limit;
    if (candidate.outer_bytes > limit || (candidate.saved_cycles == 0 && !is_needed)) {
      return std::nullopt;
    }
    return options_.choices.bands
               ? bands_of(candidate.chain, *options_.choices.bands, options_)
               : tallest_bands(candidate.chain, limit - candidate.outer_bytes, is_needed, options_);
  }

  /// Divides a run into the chains that save the most time within the limit, and steps that stay
  /// as they are.
  void rewrite_run(const Run& run, std::span<Step> steps, int64_t limit, Steps& result) {
    // By step: the most that can be saved from there on, and the chain that starts there to do it.
    std::vector<double> best(run.size() + 1);
    std::vector<std::optional<std::pair<Candidate, Bands>>> choices(run.size());
    for (size_t i = run.size(); i-- > 0;) {
      const bool fits = unbanded_[run.moment + i] <= limit;
      best[i] = fits ? best[i + 1] : -std::numeric_limits<double>::infinity();
      for_each_candidate(run, i, [&](const Candidate& candidate) {
        const double at_most = candidate.saved_cycles + best[candidate.end];
        std::optional<Bands> bands =
            at_most > best[i] ? choose_bands(candidate, limit) : std::nullopt;
        if (!bands) {
          return;
        }
        const double saved =
            at_most -
            (options_.choices.bands ? 0 : added_cycles(candidate.chain, *bands, options_));
        if (saved > best[i]) {
          best[i] = saved;
          choices[i].emplace(candidate, std::move(*bands));
        }
      });
    }
    for (size_t i = 0; i < run.size();) {
      if (const auto& choice = choices[i]) {
        const auto& [candidate, bands] = *choice;
        result.push_back(make_sweep(plan_, steps.subspan(i, candidate.end - i), candidate.chain,
                                    bands, options_));
        i = candidate.end;
      } else {
        result.push_back(std::move(steps[i++]));
      }
    }
  }

  Plan& plan_;
  const Options& options_;
  /// Of the plan as it was, like the two lists by moment that follow.
  Timeline timeline_;
  std::vector<int64_t> live_;
  /// What a step needs outside any chain, where it may work in place.
  std::vector<int64_t> unbanded_;
  std::vector<std::pair<Steps*, std::vector<Run>>> lists_;
};

}  // namespace

void run_in_bands(Plan& plan, const Options& options) {
  Bander(plan, options).rewrite();
}

int64_t lowest_peak_in_bands(Plan& plan, const Options& options) {
  return Bander(plan, options).lowest_peak(0);
}

}  // namespace kiln::plan

#include "tools/verify/divergence.h"

#include <algorithm>
#include <numeric>

#include "model/loaded_model.h"
#include "model/session_access.h"
#include "tools/verify/compare.h"
#include "tools/verify/interpreted.h"
#include "tools/verify/probed_source.h"

namespace kiln {
namespace {

using Arrays = std::vector<Array>;
using Indices = std::vector<size_t>;

/// Limits on memory are for the real outputs, and so is the dump.
Model probed(const Model& model, std::shared_ptr<const ProbedSource> source) {
  Options options = loaded(model).options();
  options.dump_ir.clear();
  options.no_heap = false;
  options.max_arena_bytes.reset();
  return with_source(model, std::move(source), std::move(options));
}

class Search {
 public:
  Search(const Model& model, std::span<const Arrays> runs, double tolerance)
      : model_(model), runs_(runs), allowance_{tolerance, loaded(model).options().exact} {
    const auto source = std::make_shared<ProbedSource>(model, std::nullopt);
    Session session(interpreted(probed(model, source)));
    for (const Arrays& inputs : runs) {
      expected_.push_back(SessionAccess::run_arranged(session, inputs));
    }
    probes_ = source->probes();
  }

  std::optional<Departure> run() {
    if (probes_.empty()) {
      return std::nullopt;
    }
    Indices all(probes_.size());
    std::iota(all.begin(), all.end(), 0);
    if (std::optional<Divergence> found = check(all)) {
      return Departure{std::move(*found)};
    }
    // Keeping every tensor has changed the kernels, and hidden the fault. Ending the model early
    // leaves most kernels before the end as they were, so look for the first end that is wrong.
    size_t right = 0;
    size_t wrong = probes_.size();
    std::optional<Divergence> found = check(live_after(wrong));
    while (found && wrong - right > 1) {
      const size_t middle = std::midpoint(right, wrong);
      // In later runs, wrong state may have reached any node.
      runs_ = runs_.first(found->run + 1);
      if (std::optional<Divergence> earlier = check(live_after(middle))) {
        found = std::move(earlier);
        wrong = middle;
      } else {
        right = middle;
      }
    }
    return found ? std::optional(Departure{std::move(*found), true}) : std::nullopt;
  }

 private:
  /// Those of the first `count` probes that the rest of the model needs.
  Indices live_after(size_t count) const {
    Indices live;
    for (size_t i = 0; i < count; ++i) {
      if (probes_[i].last > probes_[count - 1].first) {
        live.push_back(i);
      }
    }
    return live;
  }

  /// Compiles the model for these probes, and gives the first that is wrong.
  std::optional<Divergence> check(const Indices& chosen) const {
    std::vector<Probe> probes;
    for (const size_t index : chosen) {
      probes.push_back(probes_[index]);
    }
    Session session(probed(model_, std::make_shared<ProbedSource>(model_, probes)));
    for (int run = 0; run < std::ssize(runs_); ++run) {
      const Arrays results = SessionAccess::run_arranged(session, runs_[run]);
      for (size_t i = 0; i < probes.size(); ++i) {
        const Probe& probe = probes[i];
        Comparison comparison = compare(probe.tensor, results[i], expected_[run][chosen[i]],
                                        probe.is_quantized, allowance_);
        if (!comparison.agrees) {
          return Divergence{probe.node, probe.op, std::move(comparison), run};
        }
      }
    }
    return std::nullopt;
  }

  const Model& model_;
  std::span<const Arrays> runs_;
  Allowance allowance_;
  std::vector<Probe> probes_;
  /// For each run, the interpreter's value of each probe.
  std::vector<Arrays> expected_;
};

}  // namespace

std::optional<Departure> find_departure(const Model& model, std::span<const Arrays> runs,
                                        double tolerance) {
  return Search(model, runs, tolerance).run();
}

std::optional<Divergence> first_wrong_output(const Model& model, const Arrays& inputs,
                                             const std::vector<Comparison>& outputs) {
  const auto source = std::make_shared<ProbedSource>(model, std::nullopt);
  Session session(interpreted(probed(model, source)));
  SessionAccess::run_arranged(session, inputs);
  for (const Probe& probe : source->probes()) {
    for (const size_t output : probe.outputs) {
      if (!outputs.at(output).agrees) {
        return Divergence{probe.node, probe.op, outputs[output]};
      }
    }
  }
  return std::nullopt;
}

}  // namespace kiln

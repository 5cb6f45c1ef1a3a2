#include "library/plan_within_budget.h"

#include "kernels/program.h"
#include "library/arena_needs.h"
#include "library/memory_limits.h"
#include "plan/make_plan.h"
#include "reference/fold.h"
#include "support/error.h"

namespace kiln {
namespace {

struct Planned {
  plan::Plan plan;
  /// As the header will state it.
  int64_t arena_bytes;
};

Planned try_plan(const Graph& graph, const plan::Options& planning) {
  plan::Plan plan = plan::make_plan(graph, planning);
  int64_t bytes = plan.arena_bytes;
  if (has_session_in_arena(plan.target)) {
    // Only generating the kernels shows how much scratch memory they take.
    std::vector<std::string> messages;
    const kernels::Program program = kernels::generate_program({&plan, 1}, 0, false, messages);
    bytes =
        arena_needs({plan.arena_bytes, program.scratch_bytes, plan.slot_count}, plan.target).bytes;
  }
  return {std::move(plan), bytes};
}

Planned shrink_to(int64_t budget, const Graph& graph, plan::Options planning) {
  planning.favours_size = true;
  planning.choices.bands.reset();
  planning.live_bytes_goal = 0;
  Planned smallest = try_plan(graph, planning);
  if (smallest.arena_bytes > budget) {
    fail("the arena needs {} bytes, but the limit is {}. {}", smallest.arena_bytes, budget,
         describe_peak(smallest.plan));
  }
  // The smallest plan is also the slowest, so spend what is to spare. Not all of it, since padding
  // and gaps come on top of the goal.
  const int64_t spare = budget - smallest.arena_bytes;
  for (const int64_t spent : {spare - (spare / 8), spare / 2}) {
    planning.live_bytes_goal = smallest.plan.arena_bytes - smallest.plan.state_bytes + spent;
    if (Planned roomier = try_plan(graph, planning); roomier.arena_bytes <= budget) {
      return roomier;
    }
  }
  return smallest;
}

}  // namespace

plan::Plan plan_within_budget(const Graph& graph, const Target& target,
                              const LibraryOptions& options, plan::WeightLayouts* layouts) {
  plan::Options planning{target, options.optimize_size, plan::parse_choices(options.choices),
                         reference::fold, layouts};
  planning.allows_bfloat16 = options.allows_bfloat16;
  if (options.tuning && options.tuning->suits(target)) {
    planning.choices = combined(planning.choices, options.tuning->plan);
    planning.layers = &options.tuning->layers;
  }
  if (!target.platform->has_system()) {
    planning.choices.parallel = 0;
  }
  if (has_session_in_arena(target)) {
    planning.alignment = target.vector_bytes;
  }
  Planned best = try_plan(graph, planning);
  if (options.max_arena_bytes && best.arena_bytes > *options.max_arena_bytes) {
    best = shrink_to(*options.max_arena_bytes, graph, planning);
  }
  return std::move(best.plan);
}

}  // namespace kiln

#include "library/plan_within_budget.h"

#include "kernels/program.h"
#include "library/c_source.h"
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

Planned try_plan(const Graph& graph, const plan::Options& planning, const LibraryOptions& options) {
  plan::Plan plan = plan::make_plan(graph, planning);
  int64_t bytes = plan.arena_bytes;
  if (options.kind == LibraryKind::CSource) {
    // Only generating the kernels shows how much scratch memory they take.
    std::vector<std::string> messages;
    const kernels::Program program = kernels::generate_program({&plan, 1}, 0, false, messages);
    bytes = c_source_arena({plan.arena_bytes, program.scratch_bytes, plan.slot_count}).bytes;
  }
  return {std::move(plan), bytes};
}

}  // namespace

plan::Plan plan_within_budget(const Graph& graph, const Target& target,
                              const LibraryOptions& options) {
  const bool is_c = options.kind == LibraryKind::CSource;
  plan::Options planning{target, options.optimize_size, plan::parse_choices(options.choices),
                         reference::fold};
  if (is_c) {
    planning.choices.parallel = 0;
  }
  Planned best = try_plan(graph, planning, options);
  if (is_c && options.optimize_size && !planning.choices.bands) {
    // Single rows cost code and time, so they must save a good part of the memory.
    planning.choices.bands = 1;
    Planned banded = try_plan(graph, planning, options);
    if (banded.arena_bytes <= best.arena_bytes * 3 / 4) {
      best = std::move(banded);
    }
  }
  const int64_t budget = options.max_arena_bytes.value_or(INT64_MAX);
  planning.favours_size = true;
  for (int rows = 8; rows > 0 && best.arena_bytes > budget; rows /= 2) {
    planning.choices.bands = rows;
    Planned other = try_plan(graph, planning, options);
    if (other.arena_bytes < best.arena_bytes) {
      best = std::move(other);
    }
  }
  if (best.arena_bytes > budget) {
    fail("the arena needs {} bytes, but the limit is {}. {}", best.arena_bytes, budget,
         describe_peak(best.plan));
  }
  // A budget would mean nothing if tensors could go to the heap instead.
  if (options.no_heap || options.max_arena_bytes) {
    require_bounded_memory(best.plan);
  }
  return std::move(best.plan);
}

}  // namespace kiln

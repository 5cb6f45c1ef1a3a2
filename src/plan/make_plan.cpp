#include "plan/make_plan.h"

#include "plan/legalize/legalize.h"
#include "plan/memory/elide_copies.h"
#include "plan/memory/grow_in_place.h"
#include "plan/memory/narrow_weights.h"
#include "plan/memory/order_steps.h"
#include "plan/memory/place_buffers.h"
#include "plan/memory/update_inputs_in_place.h"
#include "plan/memory/use_state_in_place.h"
#include "plan/schedule/schedule.h"
#include "plan/sweep/fuse_attention.h"
#include "plan/sweep/run_in_bands.h"
#include "plan/tile/tile.h"

namespace kiln::plan {

Plan start_plan(const Graph& graph, const Options& options) {
  Plan plan{options.target, legalize(graph, options)};
  for (const auto& input : graph.body.parameters) {
    plan.inputs.push_back({input->name, input->types[0]});
  }
  for (size_t i = 0; i < graph.output_names.size(); ++i) {
    plan.outputs.push_back({graph.output_names[i], graph.body.results[i].type()});
  }
  return plan;
}

Plan make_plan(const Graph& graph, const Options& options) {
  Plan plan = start_plan(graph, options);
  schedule(plan, options);
  if (options.favours_size) {
    order_steps(plan, options);
  }
  if (options.choices.bands != 0) {
    Options banding = options;
    banding.target.level2_bytes =
        options.target.level2_bytes * options.choices.cache.value_or(100) / 100;
    run_in_bands(plan, banding);
    fuse_attention(plan, banding);
  }
  if (options.choices.in_place != 0) {
    grow_in_place(plan);
    elide_copies(plan, options);
    use_state_in_place(plan);
    update_inputs_in_place(plan);
  }
  tile(plan, options);
  narrow_weights(plan, options);
  place_buffers(plan, options);
  return plan;
}

}  // namespace kiln::plan

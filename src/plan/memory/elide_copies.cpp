#include "plan/memory/elide_copies.h"

#include <algorithm>

#include "plan/ir/timeline.h"
#include "plan/memory/merged_buffers.h"

namespace kiln::plan {
namespace {

bool can_merge(const Plan& plan, const View& view) {
  const Buffer& buffer = plan.buffers[view.buffer];
  return (buffer.kind == Buffer::Kind::Temporary || buffer.kind == Buffer::Kind::Growing) &&
         !buffer.is_resized && is_whole(plan, view);
}

class Elider {
 public:
  explicit Elider(Plan& plan) : plan_(plan), timeline_(plan), merged_(plan) {}

  void run(bool overwrites_operands) {
    for (int now = 0; now < timeline_.moments.size(); ++now) {
      const Kernel* copy = whole_copy(now);
      if (copy == nullptr && overwrites_operands) {
        overwrite_operand(now);
      }
      if (copy == nullptr || source(*copy) == target(*copy)) {
        continue;
      }
      if (copy->is_back_edge ? old_value_is_unread(*copy, now) : source_ends_here(*copy, now)) {
        merge(source(*copy), target(*copy));
      }
    }
    for (Port& output : plan_.outputs) {
      output.view.buffer = merged_.find(output.view.buffer);
    }
    for_each_list(plan_.steps, [&](Steps& steps) {
      for (Step& step : steps) {
        merged_.rename(step);
      }
      std::erase_if(steps, [&](const Step& step) {
        const Kernel* copy = whole_copy(&step);
        return copy != nullptr && source(*copy) == target(*copy);
      });
    });
  }

 private:
  void overwrite_operand(int now) {
    Step* step = timeline_.moments[now].step;
    if (step == nullptr) {
      return;
    }
    merged_.rename(*step);
    if (const std::optional<int> operand = overwritable_operand(plan_, timeline_, now)) {
      merge(*operand, target(std::get<Kernel>(step->action)));
    }
  }

  int source(const Kernel& copy) { return merged_.find(source_of(copy)); }
  int target(const Kernel& copy) { return merged_.find(target_of(copy)); }

  const Kernel* whole_copy(const Step* step) const {
    const Kernel* kernel = as_copy(step);
    return kernel != nullptr && can_merge(plan_, kernel->epilogue.loads[0]) &&
                   can_merge(plan_, kernel->outputs[0])
               ? kernel
               : nullptr;
  }
  const Kernel* whole_copy(int moment) const { return whole_copy(timeline_.moments[moment].step); }

  bool source_ends_here(const Kernel& copy, int now) {
    return timeline_.uses[source(copy)].end == now && timeline_.uses[target(copy)].start() == now;
  }

  /// Whether the step makes a whole buffer from `old`, each element from that in its own place.
  bool replaces_elements(int moment, int old) {
    Step* step = timeline_.moments[moment].step;
    const auto* kernel = step != nullptr ? std::get_if<Kernel>(&step->action) : nullptr;
    if (kernel == nullptr || kernel->algorithm != Algorithm::Map ||
        !can_merge(plan_, kernel->outputs[0])) {
      return false;
    }
    const auto is_old = [&](const View* view) { return merged_.find(view->buffer) == old; };
    const auto is_in_step = [&](const View& load) {
      return is_old(&load) && can_merge(plan_, load) &&
             size_of(load.dtype) == size_of(kernel->outputs[0].dtype);
    };
    return std::ranges::count_if(views_of(*step), is_old) ==
           std::ranges::count_if(kernel->epilogue.loads, is_in_step);
  }

  bool old_value_is_unread(const Kernel& copy, int now) {
    const int begun = timeline_.uses[source(copy)].start();
    if (begun < timeline_.moments[now].loop_start) {
      return false;
    }
    const bool begins_from_old = replaces_elements(begun, target(copy));
    const std::vector<int>& touches = timeline_.uses[target(copy)].touches;
    return *std::ranges::lower_bound(touches, begins_from_old ? begun + 1 : begun) == now;
  }

  void merge(int first, int second) {
    if (timeline_.uses[first].start() > timeline_.uses[second].start()) {
      std::swap(first, second);
    }
    Timeline::Use& kept = timeline_.uses[first];
    const Timeline::Use& dropped = timeline_.uses[second];
    const auto later =
        std::ranges::lower_bound(kept.touches, dropped.start()) - kept.touches.begin();
    const auto middle =
        kept.touches.insert(kept.touches.end(), dropped.touches.begin(), dropped.touches.end());
    std::inplace_merge(kept.touches.begin() + later, middle, kept.touches.end());
    kept.end = std::max(kept.end, dropped.end);
    merged_.merge(second, first);
  }

  Plan& plan_;
  Timeline timeline_;
  MergedBuffers merged_;
};

}  // namespace

void elide_copies(Plan& plan, const Options& options) {
  Elider(plan).run(options.favours_size);
}

std::optional<int> overwritable_operand(const Plan& plan, const Timeline& timeline, int moment) {
  Step* step = timeline.moments[moment].step;
  const auto* kernel = step != nullptr ? std::get_if<Kernel>(&step->action) : nullptr;
  // These store each element once, straight after evaluating the epilogue for it.
  if (kernel == nullptr ||
      (kernel->algorithm != Algorithm::Map && kernel->algorithm != Algorithm::Window &&
       kernel->algorithm != Algorithm::Contraction)) {
    return std::nullopt;
  }
  const View& result = kernel->outputs[0];
  if (timeline.uses[result.buffer].start() != moment || !can_merge(plan, result)) {
    return std::nullopt;
  }
  const std::vector<View*> views = views_of(*step);
  for (const View& load : kernel->epilogue.loads) {
    if (timeline.uses[load.buffer].end == moment && can_merge(plan, load) &&
        size_of(load.dtype) == size_of(result.dtype) &&
        std::ranges::count(views, load.buffer, &View::buffer) == 1) {
      return load.buffer;
    }
  }
  return std::nullopt;
}

}  // namespace kiln::plan

#include "plan/memory/grow_in_place.h"

#include <algorithm>
#include <unordered_set>

#include "plan/ir/timeline.h"
#include "plan/memory/merged_buffers.h"

namespace kiln::plan {
namespace {

class Grower {
 public:
  explicit Grower(Plan& plan) : plan_(plan), timeline_(plan), merged_(plan) {}

  void run() {
    for (int now = 0; now < timeline_.moments.size(); ++now) {
      const Kernel* copy = leading_copy(now);
      if (copy != nullptr && copy->is_back_edge && plan_.buffers[target_of(*copy)].is_resized) {
        merge_chain(now);
      }
    }
    for_each_list(plan_.steps, [&](Steps& steps) {
      std::ranges::for_each(steps, [&](Step& step) { rename_buffers(step); });
      std::erase_if(steps, [&](const Step& step) {
        const Kernel* copy = leading_copy(&step);
        return copy != nullptr && source_of(*copy) == target_of(*copy);
      });
    });
  }

 private:
  /// A copy from the start of one Growing buffer to the start of another.
  const Kernel* leading_copy(const Step* step) const {
    const auto leads = [&](const View& view) {
      return plan_.buffers[view.buffer].kind == Buffer::Kind::Growing && view.offset == 0 &&
             view.is_dense();
    };
    const Kernel* copy = as_copy(step);
    return copy != nullptr && leads(copy->epilogue.loads[0]) && leads(copy->outputs[0]) ? copy
                                                                                        : nullptr;
  }
  const Kernel* leading_copy(int moment) const {
    return leading_copy(timeline_.moments[moment].step);
  }

  /// The moments of the copies that lead from the carried buffer to the source of a back edge, the
  /// last first. None unless each is its source's last use, and is made in every iteration.
  std::vector<int> chain_to(int back_edge) const {
    const Step& loop = *timeline_.moments[timeline_.moments[back_edge].loop_start].step;
    const Steps& body = std::get<Repeat>(loop.action).body;
    const int carried = target_of(*leading_copy(back_edge));
    std::vector<int> chain;
    int now = back_edge;
    for (int buffer = source_of(*leading_copy(now)); buffer != carried;
         buffer = source_of(*leading_copy(now))) {
      const Timeline::Use& use = timeline_.uses[buffer];
      // That of an inner loop is reserved just before its first copy.
      const int begun = use.start() + (plan_.buffers[buffer].is_resized ? 1 : 0);
      const Kernel* copy = leading_copy(begun);
      const Step* step = timeline_.moments[begun].step;
      if (use.end != now || copy == nullptr || target_of(*copy) != buffer ||
          std::less()(step, body.data()) || std::less()(&body.back(), step)) {
        return {};
      }
      chain.push_back(now = begun);
    }
    // After the first copy, only the back edge and its reservation may touch the carried buffer.
    const std::vector<int>& touches = timeline_.uses[carried].touches;
    const bool is_unread =
        !chain.empty() && *std::ranges::upper_bound(touches, now) == back_edge - 1;
    return is_unread ? chain : std::vector<int>();
  }

  void merge_chain(int back_edge) {
    const int carried = target_of(*leading_copy(back_edge));
    for (const int moment : chain_to(back_edge)) {
      const int buffer = target_of(*leading_copy(moment));
      merged_.merge(buffer, carried);
      extended_.insert(carried);
      if (!plan_.buffers[buffer].is_resized) {
        timeline_.moments[moment].step->action = Reserve{buffer, plan_.buffers[buffer].bytes};
      }
    }
  }

  void rename_buffers(Step& step) {
    merged_.rename(step);
    if (auto* reserve = std::get_if<Reserve>(&step.action)) {
      reserve->buffer = merged_.find(reserve->buffer);
      reserve->keeps_content = extended_.contains(reserve->buffer);
    }
  }

  Plan& plan_;
  Timeline timeline_;
  MergedBuffers merged_;
  std::unordered_set<int> extended_;
};

}  // namespace

void grow_in_place(Plan& plan) {
  if (std::ranges::any_of(plan.buffers, &Buffer::is_resized)) {
    Grower(plan).run();
  }
}

}  // namespace kiln::plan

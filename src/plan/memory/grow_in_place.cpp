#include "plan/memory/grow_in_place.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "plan/ir/timeline.h"
#include "plan/memory/merged_buffers.h"

namespace kiln::plan {
namespace {

/// A copy from the start of one Growing buffer to the start of another, or of all of a Temporary.
const Kernel* leading_copy(const Plan& plan, const Step* step) {
  const Kernel* copy = as_copy(step);
  const auto both = [&](auto holds) {
    return holds(copy->epilogue.loads[0]) && holds(copy->outputs[0]);
  };
  const auto leads = [&](const View& view) {
    return plan.buffers[view.buffer].kind == Buffer::Kind::Growing && view.offset == 0 &&
           view.is_dense();
  };
  const auto fills = [&](const View& view) {
    const Buffer& buffer = plan.buffers[view.buffer];
    return buffer.kind == Buffer::Kind::Temporary && !buffer.is_resized && is_whole(plan, view);
  };
  return copy != nullptr && (both(leads) || both(fills)) ? copy : nullptr;
}

/// The buffers through which a loop's value passes in one iteration, and the copies that begin
/// them.
class Chain {
 public:
  /// `beginnings` has those copies for every buffer.
  Chain(const Kernel& back_edge, const std::vector<std::vector<Step*>>& beginnings)
      : back_edge_(back_edge), buffers_{target_of(back_edge)} {
    for (std::vector pending{source_of(back_edge)}; !pending.empty();) {
      const int buffer = pending.back();
      pending.pop_back();
      if (buffers_.insert(buffer).second) {
        for (Step* step : beginnings[buffer]) {
          copies_.insert(step);
          pending.push_back(source_of(*as_copy(step)));
        }
      }
    }
  }

  const std::unordered_set<int>& buffers() const { return buffers_; }
  const std::unordered_set<Step*>& copies() const { return copies_; }

  /// Whether each step touches only the buffer that the value has reached, whichever branch runs.
  bool is_single_file(Steps& body) const {
    return !copies_.empty() && follow(body, target_of(back_edge_)) == target_of(back_edge_);
  }

 private:
  static constexpr int kBroken = -1;

  /// Where the value is after the steps.
  int follow(Steps& steps, int current) const {
    for (auto step = steps.begin(); step != steps.end() && current != kBroken; ++step) {
      current = follow(*step, current);
    }
    return current;
  }

  int follow(Step& step, int current) const {
    if (const Kernel* copy = as_copy(&step); copies_.contains(&step) || copy == &back_edge_) {
      return source_of(*copy) == current ? target_of(*copy) : kBroken;
    }
    const auto is_left_behind = [&](const View* view) {
      return view->buffer != current && buffers_.contains(view->buffer);
    };
    if (std::ranges::any_of(views_of(step), is_left_behind)) {
      return kBroken;
    }
    const auto stays = [&](Steps& steps) {
      return follow(steps, current) == current ? current : kBroken;
    };
    if (auto* branch = std::get_if<Branch>(&step.action)) {
      const int reached = follow(branch->if_true, current);
      return follow(branch->if_false, current) == reached ? reached : kBroken;
    }
    if (auto* loop = std::get_if<Repeat>(&step.action)) {
      return std::min(stays(loop->test), stays(loop->body));
    }
    if (auto* sweep = std::get_if<Sweep>(&step.action)) {
      return stays(sweep->body);
    }
    auto* share = std::get_if<Share>(&step.action);
    return share != nullptr ? stays(share->body) : current;
  }

  const Kernel& back_edge_;
  std::unordered_set<int> buffers_;
  std::unordered_set<Step*> copies_;
};

class Grower {
 public:
  explicit Grower(Plan& plan)
      : plan_(plan), timeline_(plan), merged_(plan), beginnings_(plan.buffers.size()) {}

  void run() {
    for (int now = 0; now < timeline_.moments.size(); ++now) {
      note_beginning(now);
    }
    for (const Timeline::Moment& moment : timeline_.moments) {
      if (const Kernel* copy = leading_copy(plan_, moment.step);
          copy != nullptr && copy->is_back_edge) {
        merge_chain(*copy,
                    std::get<Repeat>(timeline_.moments[moment.loop_start].step->action).body);
      }
    }
    for_each_list(plan_.steps, [&](Steps& steps) {
      std::ranges::for_each(steps, [&](Step& step) { rename_buffers(step); });
      std::erase_if(steps, [&](const Step& step) {
        const Kernel* copy = leading_copy(plan_, &step);
        return copy != nullptr && source_of(*copy) == target_of(*copy);
      });
    });
  }

 private:
  /// A branch's result begins once in each branch, and a loop's value before the loop.
  void note_beginning(int now) {
    Step* step = timeline_.moments[now].step;
    const Kernel* copy = leading_copy(plan_, step);
    if (copy != nullptr && !copy->is_back_edge &&
        (copy->is_branch_result || plan_.buffers[target_of(*copy)].is_resized ||
         timeline_.uses[target_of(*copy)].start() == now)) {
      beginnings_[target_of(*copy)].push_back(step);
    }
  }

  void merge_chain(const Kernel& back_edge, Steps& body) {
    const int carried = target_of(back_edge);
    const Chain chain(back_edge, beginnings_);
    const auto ends_branch = [](const Step* step) { return as_copy(step)->is_branch_result; };
    // `elide_copies` sees to the rest.
    const bool is_needed =
        plan_.buffers[carried].is_resized || std::ranges::any_of(chain.copies(), ends_branch);
    if (!is_needed || !chain.is_single_file(body)) {
      return;
    }
    extended_.insert(carried);
    for (const int buffer : chain.buffers()) {
      merged_.merge(merged_.find(buffer), merged_.find(carried));
    }
    for (const Step* step : chain.copies()) {
      const Buffer& buffer = plan_.buffers[target_of(*as_copy(step))];
      if (buffer.kind == Buffer::Kind::Growing && !buffer.is_resized) {
        reservations_.emplace(step, Reserve{carried, buffer.bytes});
      }
    }
  }

  void rename_buffers(Step& step) {
    if (const auto found = reservations_.find(&step); found != reservations_.end()) {
      step.action = found->second;
    }
    merged_.rename(step);
    if (auto* reserve = std::get_if<Reserve>(&step.action)) {
      reserve->buffer = merged_.find(reserve->buffer);
      reserve->keeps_content = extended_.contains(reserve->buffer);
    }
  }

  Plan& plan_;
  Timeline timeline_;
  MergedBuffers merged_;
  std::vector<std::vector<Step*>> beginnings_;
  /// What becomes of the copies that began buffers of a known size.
  std::unordered_map<const Step*, Reserve> reservations_;
  std::unordered_set<int> extended_;
};

}  // namespace

void grow_in_place(Plan& plan) {
  Grower(plan).run();
}

}  // namespace kiln::plan

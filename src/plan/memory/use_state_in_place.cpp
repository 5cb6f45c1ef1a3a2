#include "plan/memory/use_state_in_place.h"

#include <algorithm>
#include <set>

#include "plan/ir/timeline.h"
#include "plan/memory/merged_buffers.h"

namespace kiln::plan {
namespace {

/// Whether any of the ascending moments lies after `start`, up to and including `end`.
template <typename Moments>
bool has_any_within(const Moments& moments, int start, int end) {
  const auto next = std::ranges::upper_bound(moments, start);
  return next != moments.end() && *next <= end;
}

class StateMerger {
 public:
  explicit StateMerger(Plan& plan)
      : plan_(plan),
        timeline_(plan),
        writes_(find_writes(timeline_)),
        merged_(plan),
        needed_until_(plan.buffers.size(), -1) {}

  void run() {
    // Updates come first, since they move writes to earlier moments.
    for (const bool wants_updates : {true, false}) {
      for (int now = 0; now < timeline_.moments.size(); ++now) {
        const Kernel* read = whole_copy(now);
        if (read != nullptr && begins_value(*read, now) &&
            (writes_[target_of(*read)].size() > 1) == wants_updates) {
          consider(source_of(*read), target_of(*read));
        }
      }
    }
    for_each_list(plan_.steps, [&](Steps& steps) {
      for (Step& step : steps) {
        merged_.rename(step);
      }
      std::erase_if(steps, [&](const Step& step) { return dropped_.contains(&step); });
    });
  }

 private:
  const Kernel* whole_copy(int moment) const {
    return as_whole_copy(plan_, timeline_.moments[moment].step);
  }

  /// Whether it reads a variable into a new temporary, which does not outlast the run.
  bool begins_value(const Kernel& copy, int now) const {
    const Timeline::Use& use = timeline_.uses[target_of(copy)];
    return plan_.buffers[source_of(copy)].kind == Buffer::Kind::State &&
           plan_.buffers[target_of(copy)].kind == Buffer::Kind::Temporary && use.start() == now &&
           use.end + 1 < timeline_.moments.size();
  }

  /// Whether the step runs once, and cannot fail. Growing buffers are reserved, which can.
  bool is_safe(int moment) const {
    Step* step = timeline_.moments[moment].step;
    if (step == nullptr || std::holds_alternative<WriteDims>(step->action)) {
      return step != nullptr;
    }
    const auto* kernel = std::get_if<Kernel>(&step->action);
    const auto grows = [&](const View& view) {
      return plan_.buffers[view.buffer].kind == Buffer::Kind::Growing;
    };
    return kernel != nullptr && !checks_indices(*kernel) &&
           std::ranges::none_of(kernel->outputs, grows);
  }

  /// The moment at which a changed value is written back to its variable, if nothing can tell that
  /// the changes were made there at once.
  std::optional<int> safe_write_back(int state, int value) const {
    const std::vector<int>& changes = writes_[value];
    const std::vector<int>& touches = timeline_.uses[state].touches;
    const auto next = std::ranges::lower_bound(touches, changes[1]);
    const Kernel* write = next != touches.end() ? whole_copy(*next) : nullptr;
    if (write == nullptr || source_of(*write) != value || target_of(*write) != state ||
        changes.back() > *next || needed_until_[state] >= changes[1] ||
        has_any_within(writes_[state], changes[0], *next - 1)) {
      return std::nullopt;
    }
    const Step* first = timeline_.moments[changes[1]].step;
    for (int now = changes[1]; now < *next; ++now) {
      // Neighbours in time may lie in different branches.
      if (!is_safe(now) || timeline_.moments[now + 1].step != first + (now + 1 - changes[1])) {
        return std::nullopt;
      }
    }
    return *next;
  }

  void consider(int state, int value) {
    const Timeline::Use& use = timeline_.uses[value];
    const bool is_changed = writes_[value].size() > 1;
    const std::optional<int> settled = is_changed ? safe_write_back(state, value) : use.start();
    if (!settled || has_any_within(writes_[state], *settled, use.end)) {
      return;
    }
    merged_.merge(value, state);
    needed_until_[state] = use.end;
    dropped_.insert({timeline_.moments[use.start()].step, timeline_.moments[*settled].step});
    if (is_changed) {
      std::vector<int>& writes = writes_[state];
      writes.insert(std::ranges::upper_bound(writes, writes_[value][1]), writes_[value][1]);
    }
  }

  Plan& plan_;
  Timeline timeline_;
  /// By buffer: the moments that write to it, ascending.
  std::vector<std::vector<int>> writes_;
  MergedBuffers merged_;
  /// By state: until when the last value that was changed in it is needed.
  std::vector<int> needed_until_;
  std::set<const Step*> dropped_;
};

}  // namespace

void use_state_in_place(Plan& plan) {
  if (!plan.graph.states.empty()) {
    StateMerger(plan).run();
  }
}

}  // namespace kiln::plan

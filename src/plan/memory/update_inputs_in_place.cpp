#include "plan/memory/update_inputs_in_place.h"

#include <algorithm>
#include <set>

#include "plan/ir/timeline.h"
#include "plan/memory/merged_buffers.h"

namespace kiln::plan {
namespace {

class Updater {
 public:
  explicit Updater(Plan& plan)
      : plan_(plan), timeline_(plan), writes_(find_writes(timeline_)), merged_(plan) {}

  void run() {
    for (Step& step : plan_.steps) {
      const Kernel* copy = as_whole_copy(plan_, &step);
      if (copy != nullptr && kind_of(target_of(*copy)) == Buffer::Kind::Output) {
        consider(step, source_of(*copy), target_of(*copy));
      }
    }
    for_each_list(plan_.steps, [&](Steps& steps) {
      std::ranges::for_each(steps, [&](Step& step) { merged_.rename(step); });
    });
    std::erase_if(plan_.steps, [&](const Step& step) { return dropped_.contains(&step); });
  }

 private:
  Buffer::Kind kind_of(int buffer) const { return plan_.buffers[buffer].kind; }

  /// A product of integers may read past the end of a temporary.
  bool needs_padding(int buffer) const {
    return std::ranges::any_of(timeline_.uses[buffer].touches, [&](int moment) {
      const Step* step = timeline_.moments[moment].step;
      const auto* kernel = step != nullptr ? std::get_if<Kernel>(&step->action) : nullptr;
      return kernel != nullptr &&
             (kernel->algorithm == Algorithm::Contraction ||
              kernel->algorithm == Algorithm::Window) &&
             kernel->inputs[0].buffer == buffer && !is_float(kernel->inputs[0].dtype);
    });
  }

  /// The step that begins a temporary as a copy of an input, if it runs once and for certain.
  Step* find_first_copy(int value) const {
    const Timeline::Use& use = timeline_.uses[value];
    Step* step = timeline_.moments[use.start()].step;
    const Kernel* copy = as_whole_copy(plan_, step);
    const bool is_outermost =
        !std::less()(step, plan_.steps.data()) && !std::less()(&plan_.steps.back(), step);
    const bool outlasts_run = use.end + 1 == timeline_.moments.size();
    return copy != nullptr && is_outermost && kind_of(source_of(*copy)) == Buffer::Kind::Input &&
                   !outlasts_run && !needs_padding(value)
               ? step
               : nullptr;
  }

  void consider(Step& last, int value, int output) {
    if (kind_of(value) == Buffer::Kind::Input) {
      allow(std::get<Kernel>(last.action), output);
      return;
    }
    const bool is_free = kind_of(value) == Buffer::Kind::Temporary && merged_.find(value) == value;
    // Other steps may read the output, or have made it.
    Step* first = is_free && writes_[output].size() == 1 ? find_first_copy(value) : nullptr;
    if (first == nullptr || writes_[value].back() > writes_[output][0]) {
      return;
    }
    merged_.merge(value, output);
    dropped_.insert(&last);
    auto& copy = std::get<Kernel>(first->action);
    if (writes_[value].size() == 1 || timeline_.uses[source_of(copy)].end < writes_[value][1]) {
      allow(copy, output);
    }
  }

  void allow(Kernel& copy, int output) {
    const auto input = static_cast<int>(plan_.buffers[source_of(copy)].place);
    Port& port = plan_.outputs[plan_.buffers[output].place];
    if (port.type == plan_.inputs[input].type && writes_[output].size() == 1 &&
        taken_.insert(input).second) {
      port.updated_input = input;
      copy.may_be_in_place = true;
    }
  }

  Plan& plan_;
  Timeline timeline_;
  std::vector<std::vector<int>> writes_;
  MergedBuffers merged_;
  std::set<const Step*> dropped_;
  std::set<int> taken_;
};

}  // namespace

void update_inputs_in_place(Plan& plan) {
  Updater(plan).run();
}

}  // namespace kiln::plan

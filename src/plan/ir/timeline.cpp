#include "plan/ir/timeline.h"

#include <algorithm>

namespace kiln::plan {
namespace {

class Recorder {
 public:
  explicit Recorder(Timeline& timeline) : timeline_(timeline) {}

  void record(Steps& steps) {
    for (Step& step : steps) {
      advance(&step);
      if (auto* loop = std::get_if<Repeat>(&step.action)) {
        repeat([&] {
          record(loop->test);
          advance(nullptr);
          touch(loop->condition.buffer);
          record(loop->body);
        });
        continue;
      }
      for (const View* view : views_of(step)) {
        touch(view->buffer);
      }
      if (const auto* reserve = std::get_if<Reserve>(&step.action)) {
        touch(reserve->buffer);
      } else if (auto* branch = std::get_if<Branch>(&step.action)) {
        record(branch->if_true);
        record(branch->if_false);
      } else if (auto* sweep = std::get_if<Sweep>(&step.action)) {
        repeat([&] { record(sweep->body); });
      } else if (auto* share = std::get_if<Share>(&step.action)) {
        // One thread may begin when another has ended.
        repeat([&] { record(share->body); });
      }
    }
  }

  void advance(Step* step) {
    timeline_.moments.push_back({step, loops_.empty() ? -1 : loops_.back().start});
  }

  void touch(int buffer) {
    Timeline::Use& use = timeline_.uses[buffer];
    if (use.touches.empty() || use.touches.back() != now()) {
      use.touches.push_back(now());
    }
    use.end = std::max(use.end, now());
    // The outermost loop that began after the buffer did needs it in every iteration.
    const auto loop = std::ranges::find_if(
        loops_, [&](const OpenLoop& open) { return open.start >= use.start(); });
    if (loop != loops_.end()) {
      loop->needed.push_back(buffer);
    }
  }

 private:
  struct OpenLoop {
    int start;
    std::vector<int> needed;
  };

  int now() const { return static_cast<int>(timeline_.moments.size()) - 1; }

  void repeat(FunctionRef<void()> record_iteration) {
    loops_.push_back({now()});
    record_iteration();
    advance(nullptr);
    for (const int buffer : loops_.back().needed) {
      timeline_.uses[buffer].end = now();
    }
    loops_.pop_back();
  }

  Timeline& timeline_;
  std::vector<OpenLoop> loops_;
};

}  // namespace

Timeline::Timeline(Plan& plan) : uses(plan.buffers.size()) {
  Recorder recorder(*this);
  recorder.record(plan.steps);
  recorder.advance(nullptr);
  for (const Port& output : plan.outputs) {
    recorder.touch(output.view.buffer);
  }
}

void for_each_list(Steps& steps, FunctionRef<void(Steps&)> edit) {
  for (Step& step : steps) {
    if (auto* branch = std::get_if<Branch>(&step.action)) {
      for_each_list(branch->if_true, edit);
      for_each_list(branch->if_false, edit);
    } else if (auto* loop = std::get_if<Repeat>(&step.action)) {
      for_each_list(loop->test, edit);
      for_each_list(loop->body, edit);
    } else if (auto* sweep = std::get_if<Sweep>(&step.action)) {
      for_each_list(sweep->body, edit);
    } else if (auto* share = std::get_if<Share>(&step.action)) {
      for_each_list(share->body, edit);
    }
  }
  edit(steps);
}

}  // namespace kiln::plan

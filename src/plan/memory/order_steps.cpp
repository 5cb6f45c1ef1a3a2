#include "plan/memory/order_steps.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "plan/memory/live_bytes.h"
#include "plan/sweep/run_in_bands.h"

namespace kiln::plan {
namespace {

void drop_repeats(std::vector<int>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
}

/// Consecutive kernels, with the order that they must keep and the memory that they touch.
struct Stretch {
  struct Task {
    std::vector<int> before;
    std::vector<int> after;
    std::vector<int> buffers;
    /// The bytes of the buffer that it writes.
    int64_t result_bytes = 0;
  };
  struct Memory {
    int64_t bytes = 0;
    /// Whether it already holds something, and whether it is needed after the stretch.
    bool is_live = false;
    bool leaves = false;
    /// How many tasks touch it, and the sum of their numbers. A trial takes off those that have
    /// run, so that the sum ends up naming the last.
    int users = 0;
    int64_t user_sum = 0;
  };

  /// Of the moments [begin, end).
  Stretch(const Plan& plan, const Timeline& timeline, int begin, int end) : tasks(end - begin) {
    // By buffer, its last writer and its readers since then.
    std::unordered_map<int, int> writers;
    std::unordered_map<int, std::vector<int>> readers;
    for (int i = 0; i < tasks.size(); ++i) {
      Step& step = *timeline.moments[begin + i].step;
      Task& task = tasks[i];
      for (const View* view : views_of(step)) {
        task.buffers.push_back(view->buffer);
      }
      drop_repeats(task.buffers);
      for (const int buffer : task.buffers) {
        const Timeline::Use& use = timeline.uses[buffer];
        const Memory fresh{working_bytes(plan.buffers[buffer]), use.start() < begin,
                           use.end >= end};
        Memory& touched = memory.try_emplace(buffer, fresh).first->second;
        ++touched.users;
        touched.user_sum += i;
        if (const auto writer = writers.find(buffer); writer != writers.end()) {
          task.before.push_back(writer->second);
        }
      }
      // All the outputs of a kernel that may move lie in one buffer.
      const int written = std::get<Kernel>(step.action).outputs[0].buffer;
      task.result_bytes = memory[written].bytes;
      writers[written] = i;
      std::ranges::copy(std::exchange(readers[written], {}), std::back_inserter(task.before));
      for (const int buffer : task.buffers) {
        readers[buffer].push_back(i);
      }
      drop_repeats(task.before);
      for (const int earlier : task.before) {
        tasks[earlier].after.push_back(i);
      }
    }
  }

  std::vector<Task> tasks;
  /// By buffer.
  std::unordered_map<int, Memory> memory;
};

/// Follows the memory of a stretch as its tasks run in some order.
class Trial {
 public:
  explicit Trial(const Stretch& stretch)
      : stretch_(stretch), memory_(stretch.memory), has_run_(stretch.tasks.size()) {
    for (const Stretch::Task& task : stretch.tasks) {
      awaited_.push_back(task.before.size());
    }
  }

  const std::vector<int>& order() const { return order_; }
  /// Counted from what is live when the stretch begins.
  int64_t peak() const { return peak_; }
  bool has_run(int task) const { return has_run_[task]; }

  void run(int task) {
    const auto [taken, freed] = effect_of(task);
    peak_ = std::max(peak_, live_ + taken);
    live_ += taken - freed;
    order_.push_back(task);
    has_run_[task] = true;
    for (const int buffer : stretch_.tasks[task].buffers) {
      Stretch::Memory& memory = memory_.at(buffer);
      memory.is_live = true;
      --memory.users;
      memory.user_sum -= task;
    }
    for (const int later : stretch_.tasks[task].after) {
      --awaited_[later];
    }
  }

  /// Also runs what that allows to run, if it frees as much as it takes.
  void run_and_tidy(int first) {
    run(first);
    for (size_t done = order_.size() - 1; done < order_.size(); ++done) {
      const Stretch::Task& task = stretch_.tasks[order_[done]];
      std::vector<int> hopeful = task.after;
      for (const int buffer : task.buffers) {
        if (const Stretch::Memory& memory = memory_.at(buffer); memory.users == 1) {
          hopeful.push_back(static_cast<int>(memory.user_sum));
        }
      }
      for (const int other : hopeful) {
        if (!has_run(other) && awaited_[other] == 0) {
          if (const auto [taken, freed] = effect_of(other); freed >= taken) {
            run(other);
          }
        }
      }
    }
  }

 private:
  /// The bytes that running a task now would take, and then free.
  std::pair<int64_t, int64_t> effect_of(int task) const {
    int64_t taken = 0;
    int64_t freed = 0;
    for (const int buffer : stretch_.tasks[task].buffers) {
      const Stretch::Memory& memory = memory_.at(buffer);
      taken += memory.is_live ? 0 : memory.bytes;
      freed += memory.users == 1 && !memory.leaves ? memory.bytes : 0;
    }
    return {taken, freed};
  }

  const Stretch& stretch_;
  std::unordered_map<int, Stretch::Memory> memory_;
  std::vector<int> order_;
  std::vector<bool> has_run_;
  /// By task, how many of those before it have yet to run.
  std::vector<size_t> awaited_;
  int64_t live_ = 0;
  int64_t peak_ = 0;
};

/// Sorts what comes before each task as Sethi and Ullman do the operands in a tree. Returns the
/// tasks that nothing comes after, sorted likewise.
std::vector<int> sort_branches(Stretch& stretch) {
  std::vector<int64_t> needs;
  const auto sort = [&](std::vector<int>& branches) {
    std::ranges::stable_sort(branches, std::greater{},
                             [&](int i) { return needs[i] - stretch.tasks[i].result_bytes; });
  };
  std::vector<int> last;
  for (int i = 0; i < stretch.tasks.size(); ++i) {
    Stretch::Task& task = stretch.tasks[i];
    sort(task.before);
    int64_t need = 0;
    int64_t held = 0;
    for (const int branch : task.before) {
      need = std::max(need, held + needs[branch]);
      held += stretch.tasks[branch].result_bytes;
    }
    needs.push_back(std::max(need, held + task.result_bytes));
    if (task.after.empty()) {
      last.push_back(i);
    }
  }
  sort(last);
  return last;
}

Trial run_depth_first(Stretch& stretch) {
  Trial trial(stretch);
  for (const int last : sort_branches(stretch)) {
    // Each task on the way, with how many of those before it have been seen to.
    std::vector<std::pair<int, size_t>> path{{last, 0}};
    while (!path.empty()) {
      const int task = path.back().first;
      const std::vector<int>& before = stretch.tasks[task].before;
      if (trial.has_run(task)) {
        path.pop_back();
      } else if (path.back().second < before.size()) {
        const int branch = before[path.back().second++];
        path.emplace_back(branch, 0);
      } else {
        trial.run_and_tidy(task);
      }
    }
  }
  return trial;
}

bool may_move(const Plan& plan, const Step& step) {
  const auto* kernel = std::get_if<Kernel>(&step.action);
  return kernel != nullptr && std::ranges::all_of(kernel->outputs, [&](const View& output) {
           return output.buffer == kernel->outputs[0].buffer &&
                  plan.buffers[output.buffer].kind != Buffer::Kind::State;
         });
}

/// Nothing unless the order lowers the stretch's peak.
std::vector<int> better_order(Stretch stretch) {
  Trial as_given(stretch);
  for (int i = 0; i < stretch.tasks.size(); ++i) {
    as_given.run(i);
  }
  const Trial depth_first = run_depth_first(stretch);
  return depth_first.peak() < as_given.peak() ? depth_first.order() : std::vector<int>{};
}

/// The plan's steps in a better order, or none.
Steps reordered(Plan& plan) {
  const Timeline timeline(plan);
  Steps result;
  int moment = 0;
  for (auto first = plan.steps.begin(); first != plan.steps.end();) {
    const auto last = std::find_if_not(first, plan.steps.end(),
                                       [&](const Step& step) { return may_move(plan, step); });
    if (first == last) {
      ++first;
      continue;
    }
    while (timeline.moments[moment].step != &*first) {
      ++moment;
    }
    const int end = moment + static_cast<int>(last - first);
    size_t place = first - plan.steps.begin();
    for (const int task : better_order(Stretch(plan, timeline, moment, end))) {
      if (result.empty()) {
        result = plan.steps;
      }
      result[place++] = first[task];
    }
    first = last;
  }
  return result;
}

}  // namespace

void order_steps(Plan& plan, const Options& options) {
  Steps other = reordered(plan);
  if (other.empty()) {
    return;
  }
  // The new order may part layers that would save more by running in bands together.
  const int64_t given_peak = lowest_peak_in_bands(plan, options);
  std::swap(plan.steps, other);
  if (lowest_peak_in_bands(plan, options) > given_peak) {
    plan.steps = std::move(other);
  }
}

}  // namespace kiln::plan

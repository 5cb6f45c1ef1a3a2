#pragma once

// What the stages that remove copies have in common.

#include <vector>

#include "plan/ir/plan.h"
#include "plan/ir/timeline.h"

namespace kiln::plan {

/// The buffers that a kernel from `as_copy` reads and writes.
inline int source_of(const Kernel& copy) {
  return copy.epilogue.loads[0].buffer;
}
inline int target_of(const Kernel& copy) {
  return copy.outputs[0].buffer;
}

/// Whether the view is all of its buffer, in order.
bool is_whole(const Plan& plan, const View& view);

/// The kernel of a step that copies all of one buffer to all of another, or else null.
const Kernel* as_whole_copy(const Plan& plan, const Step* step);

/// By buffer: the moments that write to it, ascending.
std::vector<std::vector<int>> find_writes(const Timeline& timeline);

/// Which of a plan's buffers have become part of another.
class MergedBuffers {
 public:
  explicit MergedBuffers(const Plan& plan);

  void merge(int dropped, int kept) { merged_into_[dropped] = kept; }
  /// The buffer that now stands for this one.
  int find(int buffer);
  /// Makes the step's views name those.
  void rename(Step& step);

 private:
  std::vector<int> merged_into_;
};

}  // namespace kiln::plan

#include "plan/memory/merged_buffers.h"

#include <numeric>

namespace kiln::plan {

bool is_whole(const Plan& plan, const View& view) {
  return view.offset == 0 && view.is_dense() && view.bytes() == plan.buffers[view.buffer].bytes;
}

const Kernel* as_whole_copy(const Plan& plan, const Step* step) {
  const Kernel* copy = as_copy(step);
  return copy != nullptr && is_whole(plan, copy->epilogue.loads[0]) &&
                 is_whole(plan, copy->outputs[0])
             ? copy
             : nullptr;
}

std::vector<std::vector<int>> find_writes(const Timeline& timeline) {
  std::vector<std::vector<int>> writes(timeline.uses.size());
  for (int now = 0; now < timeline.moments.size(); ++now) {
    const Step* step = timeline.moments[now].step;
    if (step == nullptr) {
      continue;
    }
    if (const auto* kernel = std::get_if<Kernel>(&step->action)) {
      for (const View& output : kernel->outputs) {
        writes[output.buffer].push_back(now);
      }
    } else if (const auto* dims = std::get_if<WriteDims>(&step->action)) {
      writes[dims->destination.buffer].push_back(now);
    }
  }
  return writes;
}

MergedBuffers::MergedBuffers(const Plan& plan) : merged_into_(plan.buffers.size()) {
  std::iota(merged_into_.begin(), merged_into_.end(), 0);
}

int MergedBuffers::find(int buffer) {
  while (merged_into_[buffer] != buffer) {
    buffer = merged_into_[buffer] = merged_into_[merged_into_[buffer]];
  }
  return buffer;
}

void MergedBuffers::rename(Step& step) {
  for (View* view : views_of(step)) {
    view->buffer = find(view->buffer);
  }
}

}  // namespace kiln::plan

#include "plan/memory/merged_buffers.h"

#include <numeric>

namespace kiln::plan {

bool is_whole(const Plan& plan, const View& view) {
  return view.offset == 0 && view.is_dense() && view.bytes() == plan.buffers[view.buffer].bytes;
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

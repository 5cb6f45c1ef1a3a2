#include "plan/memory/live_bytes.h"

#include <numeric>

namespace kiln::plan {

int64_t working_bytes(const Buffer& buffer) {
  if (buffer.kind == Buffer::Kind::Temporary) {
    return buffer.bytes.bounds().upper;
  }
  return buffer.kind == Buffer::Kind::Growing ? estimate(buffer.bytes) : 0;
}

std::vector<int64_t> live_bytes(const Plan& plan, const Timeline& timeline) {
  std::vector<int64_t> totals(timeline.moments.size() + 1);
  for (size_t i = 0; i < timeline.uses.size(); ++i) {
    if (const Timeline::Use& use = timeline.uses[i]; !use.touches.empty()) {
      const int64_t bytes = working_bytes(plan.buffers[i]);
      totals[use.start()] += bytes;
      totals[use.end + 1] -= bytes;
    }
  }
  totals.pop_back();
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  return totals;
}

}  // namespace kiln::plan

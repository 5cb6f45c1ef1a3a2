#include "library/memory_limits.h"

#include <algorithm>

#include "plan/live_bytes.h"
#include "support/error.h"

namespace kiln {
namespace {

using plan::Buffer;

/// The node of the first kernel that touches a buffer.
std::string writer_of(const plan::Timeline& timeline, size_t buffer) {
  for (const int moment : timeline.uses[buffer].touches) {
    const plan::Step* step = timeline.moments[moment].step;
    const auto* kernel = step != nullptr ? std::get_if<plan::Kernel>(&step->action) : nullptr;
    if (kernel != nullptr && !kernel->name.empty()) {
      return kernel->name;
    }
  }
  return "unnamed";
}

std::vector<size_t> used_buffers(const plan::Plan& plan, const plan::Timeline& timeline,
                                 Buffer::Kind kind) {
  std::vector<size_t> buffers;
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    if (plan.buffers[i].kind == kind && !timeline.uses[i].touches.empty()) {
      buffers.push_back(i);
    }
  }
  return buffers;
}

}  // namespace

void require_bounded_memory(plan::Plan& plan) {
  const plan::Timeline timeline(plan);
  const std::vector<size_t> growing = used_buffers(plan, timeline, Buffer::Kind::Growing);
  if (!growing.empty()) {
    const size_t first =
        std::ranges::min(growing, {}, [&](size_t i) { return timeline.uses[i].start(); });
    fail(
        "node '{}' needs a heap, because the size of its result has no bound\n"
        "hint: fix or limit open dimensions, as in --shape NAME=batch:64,224,224,3",
        writer_of(timeline, first));
  }
}

std::string describe_peak(plan::Plan& plan) {
  constexpr size_t kMostListed = 8;
  const plan::Timeline timeline(plan);
  const auto bytes_of = [&](size_t i) { return plan.buffers[i].bytes.bounds().upper; };
  std::vector<size_t> live = used_buffers(plan, timeline, Buffer::Kind::Temporary);
  const std::vector<int64_t> totals = plan::live_bytes(plan, timeline);
  const int64_t peak = std::ranges::max_element(totals) - totals.begin();
  std::erase_if(live, [&](size_t i) {
    return timeline.uses[i].start() > peak || timeline.uses[i].end < peak;
  });
  std::ranges::stable_sort(live, std::greater{}, bytes_of);

  std::string text = "Live at the peak:";
  for (size_t i = 0; i < std::min(live.size(), kMostListed); ++i) {
    text += fmt::format("\n  {} bytes from '{}'", bytes_of(live[i]), writer_of(timeline, live[i]));
  }
  if (live.size() > kMostListed) {
    text += fmt::format("\n  {} smaller tensors", live.size() - kMostListed);
  }
  if (plan.state_bytes > 0) {
    text += fmt::format("\n  {} bytes of state", plan.state_bytes);
  }
  return live.empty() && plan.state_bytes == 0 ? "No tensor takes any of it." : text;
}

}  // namespace kiln

#include "library/memory_limits.h"

#include <algorithm>

#include "plan/memory/live_bytes.h"
#include "support/error.h"
#include "support/system/shell.h"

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

/// The name that the user has given to an open extent, or else a new one. Theirs have no dot.
std::string name_of(const Dim& extent, int& unnamed) {
  const Atom* symbol = extent.as_symbol();
  if (symbol != nullptr && symbol->name.find('.') == std::string::npos) {
    return symbol->name;
  }
  return fmt::format("size{}", ++unnamed);
}

/// A --shape option for each input that has an open extent without a limit.
std::string shapes_with_limits(std::span<const SignatureGraph> signatures) {
  constexpr int64_t kSomeLimit = 64;
  std::string options;
  for (const auto& [key, graph] : signatures) {
    int unnamed = 0;
    for (const auto& input : graph.body.parameters) {
      std::string word = (signatures.size() > 1 ? key + ":" : "") + input->name + "=";
      bool is_bounded = true;
      for (const Dim& extent : input->types[0].shape) {
        const Bounds bounds = extent.bounds();
        is_bounded = is_bounded && bounds.has_upper();
        word += word.ends_with('=') ? "" : ",";
        word += extent.is_constant() ? std::to_string(extent.value())
                                     : fmt::format("{}:{}", name_of(extent, unnamed),
                                                   bounds.has_upper() ? bounds.upper : kSomeLimit);
      }
      options += is_bounded ? "" : " --shape " + shell_word(word);
    }
  }
  return options;
}

}  // namespace

void require_bounded_memory(plan::Plan& plan, std::span<const SignatureGraph> signatures) {
  if (plan.text_slot) {
    fail("the model needs a heap, because it works on strings or on a table that changes");
  }
  const plan::Timeline timeline(plan);
  const std::vector<size_t> growing = used_buffers(plan, timeline, Buffer::Kind::Growing);
  if (!growing.empty()) {
    const size_t first =
        std::ranges::min(growing, {}, [&](size_t i) { return timeline.uses[i].start(); });
    const std::string shapes = shapes_with_limits(signatures);
    fail("node '{}' needs a heap, because the size of its result has no bound\n{}",
         writer_of(timeline, first),
         shapes.empty() ? "the values of the inputs decide it, and their shapes are bounded already"
                        : "hint: fix the open dimensions, or give each a limit, as with" + shapes);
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

int64_t tensor_bytes(const Contents& contents) {
  int64_t total = contents.memory.arena_bytes + contents.memory.scratch_bytes;
  for (const plan::Plan& plan : contents.signatures()) {
    for (const auto* ports : {&plan.inputs, &plan.outputs}) {
      for (const plan::Port& port : *ports) {
        const Dim size = port.view.size();
        total += size.is_constant() ? size.value() * size_of(port.type.dtype) : 0;
      }
    }
  }
  return total;
}

void require_addressable(const Contents& contents) {
  // The library holds the state's first value.
  const int64_t weights = contents.weight_bytes + contents.signatures()[0].state_bytes;
  const int64_t tensors = tensor_bytes(contents);
  if (contents.levels[0].target().platform->pointer_bytes == 4 && weights + tensors > INT32_MAX) {
    fail(
        "a library of 32 bits reaches 2 GB of memory, but the model needs {} bytes for weights and "
        "{} for tensors\nhint: try --optimize size, smaller shapes, or a target of 64 bits",
        weights, tensors);
  }
}

}  // namespace kiln

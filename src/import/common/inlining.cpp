#include "import/common/inlining.h"

#include <algorithm>
#include <optional>

#include "support/error.h"
#include "support/limits.h"

namespace kiln {
namespace {

struct Size {
  int64_t nodes = 0;
  int64_t depth = 0;
};

class Sizer {
 public:
  explicit Sizer(const std::vector<Callable>& callables)
      : callables_(callables), sizes_(callables.size()), was_entered_(callables.size()) {}

  /// `depth` calls lead to it.
  Size size_of(size_t index, int64_t depth) {
    if (const std::optional<Size>& known = sizes_[index]) {
      return *known;
    }
    const Callable& callable = callables_[index];
    if (was_entered_[index]) {
      fail("{} is recursive, which Tensorkiln does not support", callable.description);
    }
    was_entered_[index] = true;
    Size size{.nodes = callable.nodes};
    check_inlined(size.nodes, depth);
    for (const size_t callee : callable.callees) {
      const Size inner = size_of(callee, depth + 1);
      size = {size.nodes + inner.nodes, std::max(size.depth, inner.depth + 1)};
      check_inlined(size.nodes, depth + size.depth);
    }
    return sizes_[index].emplace(size);
  }

 private:
  const std::vector<Callable>& callables_;
  std::vector<std::optional<Size>> sizes_;
  std::vector<bool> was_entered_;
};

}  // namespace

void check_inlining(const std::vector<Callable>& callables, size_t root) {
  Sizer(callables).size_of(root, 0);
}

void check_inlined(int64_t nodes, int64_t depth) {
  if (nodes > current_limits().nodes) {
    fail_past(&Limits::nodes, "the model, with its calls inlined,");
  }
  if (depth > current_limits().call_depth) {
    fail_past(&Limits::call_depth, "the depth of the model's calls");
  }
}

}  // namespace kiln

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kiln {

/// A graph or a function, as far as its size after inlining goes.
struct Callable {
  /// As in "the function 'f'".
  std::string description;
  int64_t nodes = 0;
  /// The index of what each of its calls calls.
  std::vector<size_t> callees;
};

/// Throws Error if inlining all that `callables[root]` calls would never end, or would pass the
/// limit on nodes or on the depth of calls. Takes time in proportion to the model before inlining.
void check_inlining(const std::vector<Callable>& callables, size_t root);

/// Throws Error if an import that is under way has passed those limits. Loops may be imported
/// several times over, so the check above is not enough.
void check_inlined(int64_t nodes, int64_t depth);

}  // namespace kiln

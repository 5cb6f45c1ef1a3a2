#pragma once

// For a caller whose threads must never wait for the compiler.

#include <exception>
#include <functional>
#include <utility>

namespace kiln {

/// Builds a program, on any thread. Throws Error if the model or the inputs are refused.
using Compilation = std::function<void()>;

/// A session that has these never compiles.
struct SessionRules {
  /// Takes work that would make later runs faster, and that may be dropped.
  std::function<void(Compilation)> compile_later;
  bool may_have_state = false;
};

// Neither is an Error, and neither run has changed any state.

/// The run can be repeated once `compile` has returned.
struct NeedsCompiling : std::exception {
  explicit NeedsCompiling(Compilation compile) : compile(std::move(compile)) {}
  Compilation compile;
};

/// The run needs a session that may have state.
struct NeedsState : std::exception {};

}  // namespace kiln

#pragma once

#include <string_view>

#include "kiln/limits.h"

namespace kiln {

/// One of the limits, such as `&Limits::nodes`.
using Limit = int64_t Limits::*;

/// Puts limits in force on this thread, for its lifetime. They are not passed down as arguments
/// because every making of an Array obeys one. `limits` must outlive it.
class LimitScope {
 public:
  explicit LimitScope(const Limits& limits);
  LimitScope(const LimitScope&) = delete;
  LimitScope& operator=(const LimitScope&) = delete;
  ~LimitScope();

 private:
  const Limits* outer_;
};

/// Those of the innermost scope, or else the defaults.
const Limits& current_limits();

/// Throws an Error that says `what` exceeds the current limit, and how to raise that.
[[noreturn]] void fail_past(Limit limit, std::string_view what);

/// Sets the member of this name. Throws Error if there is none, or the value is out of its range.
void set_limit(Limits& limits, std::string_view name, int64_t value);

/// Throws Error if any is out of its range.
void check_ranges(const Limits& limits);

}  // namespace kiln

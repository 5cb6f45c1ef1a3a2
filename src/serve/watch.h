#pragma once

#include <functional>
#include <utility>

#include "support/interrupt.h"

namespace kiln::serve {

/// For its lifetime, stops its thread's runs and compilations once `is_due` says so.
class Watch : private InterruptWatch {
 public:
  explicit Watch(std::function<bool()> is_due) : is_due_(std::move(is_due)) {}

 private:
  bool wants_to_stop() noexcept override { return is_due_(); }

  std::function<bool()> is_due_;
};

}  // namespace kiln::serve

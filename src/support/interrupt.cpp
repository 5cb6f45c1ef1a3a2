#include "support/interrupt.h"

#include <utility>

namespace kiln {
namespace {

thread_local InterruptWatch* current_watch = nullptr;

}  // namespace

InterruptWatch::InterruptWatch() : outer_(std::exchange(current_watch, this)) {}

InterruptWatch::~InterruptWatch() {
  current_watch = outer_;
}

bool is_interrupted() noexcept {
  InterruptWatch* watch = current_watch;
  if (watch == nullptr) {
    return false;
  }
  watch->has_fired_ = watch->has_fired_ || watch->wants_to_stop();
  return watch->has_fired_;
}

void stop_if_interrupted() {
  if (is_interrupted()) {
    throw Interrupted();
  }
}

}  // namespace kiln

#pragma once

// How a compilation, or a run that might never end, is stopped. In a run only loops ask, so other
// models pay nothing.

#include <exception>

namespace kiln {

/// Not an Error, so that code which recovers from a failed run lets it pass.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

/// For its lifetime, decides whether the work of its thread must stop.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  virtual ~InterruptWatch();

 protected:
  /// Whether the thread already had a watch, which takes over again after this one.
  bool is_nested() const { return outer_ != nullptr; }

 private:
  friend bool is_interrupted() noexcept;

  /// Called as often as every few microseconds, until it says yes.
  virtual bool wants_to_stop() noexcept = 0;

  InterruptWatch* outer_;
  bool has_fired_ = false;
};

/// Asks the thread's watch, if there is one.
bool is_interrupted() noexcept;

/// The same, but throws Interrupted.
void stop_if_interrupted();

}  // namespace kiln

#pragma once

// Lets a signal end the command line without leaving temporary files.

#include "support/interrupt.h"

namespace kiln {

/// Marks the time in which a temporary file or folder exists.
class TemporaryMark {
 public:
  TemporaryMark();
  TemporaryMark(const TemporaryMark&) = delete;
  TemporaryMark& operator=(const TemporaryMark&) = delete;
  ~TemporaryMark();
};

/// Takes over SIGINT, SIGTERM and SIGHUP, unless they are ignored, so only a program's `main` may
/// make one. They still end the process, but only once no TemporaryMark is left. Until then, they
/// interrupt the work of this object's thread.
class CleanTermination : private InterruptWatch {
 public:
  CleanTermination();

 private:
  bool wants_to_stop() noexcept override;
};

}  // namespace kiln

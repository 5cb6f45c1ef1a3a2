#include "support/system/termination.h"

#include <atomic>
#include <csignal>

namespace kiln {
namespace {

std::atomic<int> marks;
std::atomic<int> waiting_signal;

void end_if_due() {
  if (const int number = waiting_signal; number != 0 && marks == 0) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
}

void take_signal(int number) {
  waiting_signal = number;
  end_if_due();
}

}  // namespace

TemporaryMark::TemporaryMark() {
  ++marks;
}

TemporaryMark::~TemporaryMark() {
  --marks;
  end_if_due();
}

CleanTermination::CleanTermination() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, take_signal) == SIG_IGN) {
      std::signal(number, SIG_IGN);
    }
  }
}

bool CleanTermination::wants_to_stop() noexcept {
  return waiting_signal != 0;
}

}  // namespace kiln

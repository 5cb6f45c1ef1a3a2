#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>

namespace kiln::cli {
namespace {

/// The terminal's last line. It is rewritten with returns and spaces, which any terminal knows.
struct StatusLine {
  std::mutex mutex;
  size_t width = 0;

  void show(const std::string& text) {
    if (width > 0) {
      std::fputs(fmt::format("\r{:{}}\r", "", width).c_str(), stderr);
    }
    std::fputs(text.c_str(), stderr);
    width = text.size();
  }
};

StatusLine& status_line() {
  static StatusLine line;
  return line;
}

void count_seconds(const std::stop_token& stop, const std::string& activity,
                   std::optional<int> total) {
  const auto start = std::chrono::steady_clock::now();
  StatusLine& line = status_line();
  std::unique_lock lock(line.mutex);
  std::condition_variable_any stopped;
  for (int seconds = 1;; ++seconds) {
    stopped.wait_until(lock, stop, start + std::chrono::seconds(seconds), [] { return false; });
    if (stop.stop_requested()) {
      line.show("");
      return;
    }
    constexpr int64_t kWidth = 30;
    const std::string bar(total ? std::min(kWidth * seconds / *total, kWidth) : 0, '#');
    line.show(total ? fmt::format("{} [{:{}}] {} of {} s", activity, bar, kWidth, seconds, *total)
                    : fmt::format("{}... {} s", activity, seconds));
  }
}

}  // namespace

Progress::Progress(std::string activity, std::optional<int> total_seconds) {
  if (isatty(STDERR_FILENO) != 0) {
    thread_ = std::jthread(count_seconds, std::move(activity), total_seconds);
  }
}

void print_over_progress(const std::string& line) {
  StatusLine& status = status_line();
  const std::scoped_lock lock(status.mutex);
  status.show("");
  fmt::print(stderr, "{}\n", line);
}

}  // namespace kiln::cli

#pragma once

#include <optional>
#include <string>
#include <thread>

namespace kiln::cli {

/// Once it has lived for a second, shows what is going on and for how long, on a line that it later
/// wipes. It does nothing unless the standard error is a terminal. Let it end before printing
/// results.
class Progress {
 public:
  /// `activity` is such as "Compiling". If its length is known, there is a bar too.
  explicit Progress(std::string activity, std::optional<int> total_seconds = {});

 private:
  std::jthread thread_;
};

/// Prints a line on the standard error, in place of any progress.
void print_over_progress(const std::string& line);

/// What `work` returns, with progress while it lasts.
template <typename Work>
auto with_progress(std::string activity, const Work& work) {
  const Progress progress(std::move(activity));
  return work();
}

}  // namespace kiln::cli

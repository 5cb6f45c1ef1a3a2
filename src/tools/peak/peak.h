#pragma once

#include <optional>
#include <string>

namespace kiln::cli {

/// The rate of a loop of nothing but multiply-adds.
struct Peak {
  /// In billions a second, where a multiply-add counts as two.
  double operations = 0;
  std::string instruction;
};

/// What this machine's widest vector instructions reach. Matrix units are not tried, since no
/// kernel uses them.
struct Peaks {
  std::optional<Peak> float32;
  /// For the narrowest integers that it can multiply and add.
  std::optional<Peak> integer;
};

/// Runs the loops on `threads` threads at once, for about a tenth of a second.
Peaks measure_peaks(int threads);

}  // namespace kiln::cli

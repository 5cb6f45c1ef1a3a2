#pragma once

#include <string>

namespace kiln {

/// The rate of a loop of nothing but multiply-adds.
struct Peak {
  /// In billions a second, where a multiply-add counts as two.
  double operations = 0;
  std::string instruction;
};

/// What this machine's best multiply instructions reach.
struct Peaks {
  Peak float32;
  /// For the narrowest integers that it can multiply and add.
  Peak integer;
};

/// Runs the loops on `threads` threads at once, for about a tenth of a second.
Peaks measure_peaks(int threads);

}  // namespace kiln

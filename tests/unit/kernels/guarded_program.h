#pragma once

#include <string>
#include <vector>

#include "kiln/array.h"
#include "loops/ir.h"
#include "support/system/work_folder.h"
#include "target/target.h"

namespace kiln {

/// A kernel in a process of its own, with an inaccessible page next to each of its buffers.
///
/// After those of a Frame, its parameters must be a number, two inputs and an output. It runs
/// natively or under QEMU. Where neither can run the target, the same loops run as generated C.
class GuardedProgram {
 public:
  struct Call {
    int64_t number;
    Array left;
    Array right;
    /// Takes the result.
    Array output;
  };

  GuardedProgram(const loops::Module& module, const Target& target);

  /// The target's machine code. Empty for C.
  std::string disassembly() const;
  bool runs_machine_code() const { return !is_modelled_; }

  /// Makes each call twice, with the guards before and behind. Throws Error if the process fails.
  void run(std::vector<Call>& calls) const;

 private:
  WorkFolder folder_;
  std::string objects_;
  std::string runner_;
  bool is_modelled_ = false;
};

}  // namespace kiln

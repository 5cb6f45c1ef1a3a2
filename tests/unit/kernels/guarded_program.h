#pragma once

#include <string>
#include <vector>

#include "kiln/array.h"
#include "loops/ir.h"
#include "support/system/work_folder.h"
#include "target/target.h"

namespace kiln {

/// Whether this machine runs the target's code: natively, under QEMU, in Node or as C.
bool can_run(const Target& target);

/// Empty for C.
std::string disassemble(const loops::Module& module, const Target& target);

/// A kernel in a process of its own, with an inaccessible page next to each of its buffers.
///
/// After those of a Frame, its parameters must be a number, two inputs and an output.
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

  /// Makes each call twice, with the guards before and behind. Throws Error if the process fails.
  void run(std::vector<Call>& calls) const;

 private:
  WorkFolder folder_;
  std::string runner_;
};

}  // namespace kiln

#pragma once

#include "support/error.h"
#include "target/platform.h"

namespace llvm {
class Function;
class Value;
}  // namespace llvm

namespace kiln::emit {

class Operation;

/// What differs between architectures, apart from the table of multiply instructions.
struct BackEnd {
  /// Emits an operation for which LLVM would not find the best instructions, and gives null for
  /// any other. There may be no such function.
  llvm::Value* (*select)(const Operation& operation) = nullptr;
  /// Rewrites a function after LLVM's passes, which would undo that. There may be none.
  void (*finish)(llvm::Function& function) = nullptr;
};

// Each has a file of its name.
extern const BackEnd kX86;
extern const BackEnd kArm;
extern const BackEnd kArmv7;
extern const BackEnd kRiscV;
extern const BackEnd kWasm;
extern const BackEnd kCortexM;

inline const BackEnd& back_end_for(const Platform& platform) {
  switch (platform.architecture) {
    case Architecture::X86:
      return kX86;
    case Architecture::Arm:
      return kArm;
    case Architecture::Armv7:
      return kArmv7;
    case Architecture::RiscV:
      return kRiscV;
    case Architecture::WebAssembly:
      return kWasm;
    case Architecture::CortexM:
      return kCortexM;
    default:
      internal_error("LLVM has no back end for this platform");
  }
}

}  // namespace kiln::emit

// 64-bit Arm, where LLVM finds the instructions for plain operations by itself.

#include <llvm-c/Target.h>

#include "emit/llvm/back_end.h"

namespace kiln::emit {
namespace {

void initialize() {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();
}

}  // namespace

const BackEnd kArm{initialize};

}  // namespace kiln::emit

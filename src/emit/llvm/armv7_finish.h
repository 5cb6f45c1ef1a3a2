#pragma once

namespace llvm {
class Function;
}

namespace kiln::emit {

/// Rewrites what LLVM's back end for ARMv7 would do slowly: roundings, accesses to vectors, and the
/// choice of registers for lane operands.
void finish_for_armv7(llvm::Function& function);

}  // namespace kiln::emit

#pragma once

#include <cstdint>

#include "support/function_ref.h"

namespace llvm {
class BasicBlock;
class Instruction;
}  // namespace llvm

namespace kiln::emit {

/// Makes the address of each load or store that `suits` a constant offset from a base that LLVM
/// cannot see through, and so cannot step in a way of its own. For pointers of 32 bits.
void disguise_bases(llvm::BasicBlock& block,
                    FunctionRef<bool(const llvm::Instruction& access, int64_t offset)> suits);

}  // namespace kiln::emit

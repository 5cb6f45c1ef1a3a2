#include "emit/llvm/wasm_finish.h"

#include <llvm/IR/Module.h>

#include "emit/llvm/disguise_bases.h"
#include "emit/llvm/object.h"
#include "emit/llvm/operations.h"

namespace kiln::emit {
namespace {

using llvm::Value;

/// An instruction adds its own offset without wrapping around, so LLVM uses that only where it
/// knows that the sum cannot wrap, and its choice of how loops step forgets that. A base that it
/// cannot see through keeps the knowledge. The base is no lower than zero, since no data lies below
/// the largest offset.
void fold_offsets(llvm::BasicBlock& block) {
  disguise_bases(block, [](const llvm::Instruction&, int64_t offset) {
    return offset >= 0 && offset < kLowestAddress;
  });
}

/// x86 converts only signed words in one instruction.
void convert_as_signed(llvm::BasicBlock& block) {
  for (llvm::Instruction& cast : llvm::make_early_inc_range(block)) {
    if (!llvm::isa<llvm::UIToFPInst, llvm::SIToFPInst>(cast) || !cast.getType()->isVectorTy()) {
      continue;
    }
    Value* source = cast.getOperand(0);
    const bool is_signed = llvm::isa<llvm::SIToFPInst>(cast);
    const unsigned bits = source->getType()->getScalarSizeInBits();
    if (bits < 32 || (bits == 32 && !is_signed && cast.hasNonNeg())) {
      llvm::IRBuilder<> b(&cast);
      Value* words = b.CreateIntCast(source, source->getType()->getWithNewBitWidth(32), is_signed);
      cast.replaceAllUsesWith(b.CreateSIToFP(words, cast.getType()));
      cast.eraseFromParent();
    }
  }
}

}  // namespace

void finish_for_wasm(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    convert_as_signed(block);
    fold_offsets(block);
  }
}

}  // namespace kiln::emit

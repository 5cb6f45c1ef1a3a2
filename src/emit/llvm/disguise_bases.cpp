#include "emit/llvm/disguise_bases.h"

#include <llvm/IR/Module.h>

#include <map>

#include "emit/llvm/operations.h"

namespace kiln::emit {

void disguise_bases(llvm::BasicBlock& block,
                    FunctionRef<bool(const llvm::Instruction& access, int64_t offset)> suits) {
  std::map<llvm::Value*, llvm::Value*> bases;
  for (llvm::Instruction& access : block) {
    llvm::Value* address = llvm::getLoadStorePointerOperand(&access);
    if (address == nullptr) {
      continue;
    }
    llvm::APInt offset(32, 0);
    llvm::Value* base =
        address->stripAndAccumulateConstantOffsets(block.getDataLayout(), offset, true);
    if (!suits(access, offset.getSExtValue()) ||
        llvm::isa<llvm::Constant, llvm::AllocaInst>(base)) {
      continue;
    }
    llvm::IRBuilder<> b(&access);
    llvm::Value*& hidden = bases[base];
    hidden = hidden != nullptr ? hidden : disguised(b, base, "=r,0");
    access.setOperand(llvm::isa<llvm::StoreInst>(access) ? 1 : 0,
                      b.CreateInBoundsPtrAdd(hidden, b.getInt(offset)));
  }
}

}  // namespace kiln::emit

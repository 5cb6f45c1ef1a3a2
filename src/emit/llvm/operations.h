#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "loops/ir.h"
#include "target/target.h"

namespace kiln::emit {

llvm::Type* llvm_type(llvm::LLVMContext& context, loops::Type type);

struct TypedValue {
  llvm::Value* value;
  loops::Type type;
};

/// Emits one instruction that is neither control flow nor a call, with the target's best
/// instructions where LLVM would not find them.
llvm::Value* emit_operation(llvm::IRBuilder<>& builder, const Target& target,
                            const loops::Instruction& instruction,
                            const std::vector<TypedValue>& operands);

}  // namespace kiln::emit

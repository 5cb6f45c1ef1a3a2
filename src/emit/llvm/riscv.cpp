// The instructions of RISC-V that LLVM would not find by itself.

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "emit/llvm/back_end.h"
#include "emit/llvm/operations.h"

namespace kiln::emit {
namespace {

using llvm::Value;
using loops::Opcode;
namespace intrinsic = llvm::Intrinsic;

class RiscVOperation : Operation {
 public:
  explicit RiscVOperation(const Operation& operation) : Operation(operation) {}

  Value* select() const {
    switch (instruction_.opcode) {
      case Opcode::Scale:
        // Its conversion then needs no care from avoid_truncating.
        return scale_by(b_.CreateUnaryIntrinsic(intrinsic::rint, in(1)));
      case Opcode::Lookup:
        return gather();
      case Opcode::Dot:
        return operands_[2].type.lanes == lanes() ? multiply_widening() : nullptr;
      default:
        return nullptr;
    }
  }

 private:
  Value* gather() const {
    const DType dtype = instruction_.type.dtype;
    if (!target_.has("v") || lanes() == 1 || dtype == DType::Bool) {
      return nullptr;
    }
    Value* indices = b_.CreateZExt(in(1), type_of({DType::Int64, lanes()}));
    return b_.CreateMaskedGather(result_type(), b_.CreateGEP(type_of({dtype}), in(0), indices),
                                 llvm::Align(size_of(dtype)));
  }

  Value* multiply_widening() const {
    Value* left = b_.CreateSExt(in(1), result_type());
    return b_.CreateAdd(in(0), b_.CreateMul(left, b_.CreateSExt(in(2), result_type())));
  }
};

intrinsic::ID intrinsic_of(const Value* value) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(value);
  return call != nullptr ? call->getIntrinsicID() : intrinsic::not_intrinsic;
}

/// Vectors are truncated by rounding their magnitudes down. The instructions that truncate, such as
/// vfcvt.rtz.x.f.v, crash QEMU 7.2, which Debian 12 has.
void avoid_truncating(llvm::Function& function) {
  for (llvm::Instruction& old : llvm::make_early_inc_range(llvm::instructions(function))) {
    const bool converts = llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(old) &&
                          intrinsic_of(old.getOperand(0)) != intrinsic::rint;
    if (!old.getType()->isVectorTy() || (!converts && intrinsic_of(&old) != intrinsic::trunc)) {
      continue;
    }
    llvm::IRBuilder<> b(&old);
    Value* x = old.getOperand(0);
    Value* size =
        b.CreateUnaryIntrinsic(intrinsic::floor, b.CreateUnaryIntrinsic(intrinsic::fabs, x));
    if (converts) {
      size = b.CreateFPToUI(size, old.getType());
      Value* is_negative = b.CreateFCmpOLT(x, llvm::Constant::getNullValue(x->getType()));
      old.replaceAllUsesWith(b.CreateSelect(is_negative, b.CreateNeg(size), size));
    } else {
      old.replaceAllUsesWith(b.CreateCopySign(size, x));
    }
    old.eraseFromParent();
  }
}

Value* select(const Operation& operation) {
  return RiscVOperation(operation).select();
}

}  // namespace

const BackEnd kRiscV{select, avoid_truncating};

}  // namespace kiln::emit

#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "loops/ir.h"
#include "support/function_ref.h"
#include "target/target.h"

namespace kiln::emit {

llvm::Type* llvm_type(llvm::LLVMContext& context, loops::Type type);

/// The same value, by way of assembly that is empty but that LLVM cannot see through.
llvm::Value* disguised(llvm::IRBuilder<>& builder, llvm::Value* value, const char* constraints);

struct TypedValue {
  llvm::Value* value;
  loops::Type type;
};

/// One instruction with its operands, and what every architecture builds with.
class Operation {
 public:
  Operation(llvm::IRBuilder<>& builder, const Target& target, const loops::Instruction& instruction,
            const std::vector<TypedValue>& operands)
      : b_(builder), target_(target), instruction_(instruction), operands_(operands) {}

 protected:
  llvm::Value* in(size_t index) const { return operands_.at(index).value; }
  int lanes() const { return instruction_.type.lanes; }
  llvm::Type* type_of(loops::Type type) const { return llvm_type(b_.getContext(), type); }
  llvm::Type* result_type() const { return type_of(instruction_.type); }

  /// The type of the weights that `stored` stands for in a multiplication.
  static DType weights_of(DType stored) {
    return stored == DType::UInt16 ? DType::BFloat16 : stored;
  }

  /// `count` lanes of `vector`, from `first` on in steps of `step`.
  llvm::Value* pick(llvm::Value* vector, int64_t first, int count, int step = 1) const;
  /// `vector`, lengthened to `count` lanes with zeros.
  llvm::Value* lengthen(llvm::Value* vector, int count) const;
  llvm::Value* join(llvm::ArrayRef<llvm::Value*> vectors) const;
  /// Joins what `make` gives for each `width` lanes of the result. Null if they do not divide it.
  llvm::Value* in_parts(int width, FunctionRef<llvm::Value*(int first)> make) const;
  /// MulHigh before its shift, on operands that are wide already.
  llvm::Value* rounded_product(llvm::Value* a, llvm::Value* b) const;
  /// Scale, with this in place of its second operand.
  llvm::Value* scale_by(llvm::Value* whole) const;
  /// Calls an intrinsic by its full name. By default it has the instruction's type.
  llvm::Value* call(std::string_view intrinsic, llvm::ArrayRef<llvm::Value*> arguments,
                    llvm::Type* result = nullptr) const;
  /// The same value, by way of assembly that is empty but that LLVM cannot see through or move.
  llvm::Value* opaque(llvm::Value* x, const char* constraints) const;
  /// For a Convert to Int32 of a Float32 that was just rounded to even, that float. Else null.
  llvm::Value* before_rounding() const;

  llvm::IRBuilder<>& b_;
  const Target& target_;
  const loops::Instruction& instruction_;
  const std::vector<TypedValue>& operands_;
};

/// Emits one instruction that is neither control flow nor a call, with the target's best
/// instructions where LLVM would not find them.
llvm::Value* emit_operation(llvm::IRBuilder<>& builder, const Target& target,
                            const loops::Instruction& instruction,
                            const std::vector<TypedValue>& operands);

}  // namespace kiln::emit

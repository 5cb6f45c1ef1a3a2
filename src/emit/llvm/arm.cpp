// The instructions of 64-bit Arm that LLVM would not find by itself.

#include "emit/llvm/back_end.h"
#include "emit/llvm/neon.h"

namespace kiln::emit {
namespace {

using llvm::Value;
using loops::Opcode;

constexpr NeonOperation::Intrinsics kIntrinsics{
    "llvm.aarch64.neon.sqrdmulh", "llvm.aarch64.neon.sqxtn", "llvm.aarch64.neon.sqxtun"};

class ArmOperation : NeonOperation {
 public:
  explicit ArmOperation(const Operation& operation) : NeonOperation(operation, kIntrinsics) {}

  Value* select() {
    switch (instruction_.opcode) {
      case Opcode::Convert:
        return round_and_convert();
      case Opcode::ToBFloat16:
        return to_bfloat16();
      case Opcode::Dot:
        return operands_[2].type.lanes == lanes() ? select_shared() : dot();
      case Opcode::BlockDot:
        return multiply_blocks();
      case Opcode::Lookup:
        return lookup_bytes();
      default:
        return select_shared();
    }
  }

 private:
  Value* round_and_convert() {
    Value* real = before_rounding();
    if (real == nullptr) {
      return nullptr;
    }
    return in_parts(4, [&](int first) {
      return call("llvm.aarch64.neon.fcvtns.v4i32.v4f32", {pick(real, first, 4)},
                  type_of({DType::Int32, 4}));
    });
  }

  Value* to_bfloat16() {
    return in_parts(4, [&](int first) {
      Value* rounded = call("llvm.aarch64.neon.bfcvtn", {pick(in(0), first, 4)},
                            llvm::FixedVectorType::get(b_.getBFloatTy(), 8));
      return pick(b_.CreateBitCast(rounded, type_of({DType::UInt16, 8})), 0, 4);
    });
  }

  /// Only the instruction's last operand can be a lane.
  Value* dot() {
    if (instruction_.type.dtype != DType::Int32) {
      return nullptr;
    }
    const Multiply& row = *target_.find_dot(DType::Int8);
    return in_parts(row.lanes, [&](int first) {
      const auto bytes = [&](size_t operand) {
        return pick(in(operand), int64_t{first} * row.depth, row.lanes * row.depth);
      };
      Value* sum = pick(in(0), first, row.lanes);
      return call(row.intrinsic, {sum, bytes(2), bytes(1)}, sum->getType());
    });
  }

  Value* multiply_blocks() {
    const Multiply* row = target_.find_multiply(weights_of(operands_[2].type.dtype));
    expect(row != nullptr && row->rows() > 1, "the target multiplies such blocks");
    llvm::Type* operand = is_float(row->types.sums)
                              ? llvm::FixedVectorType::get(b_.getBFloatTy(), 2 * row->depth)
                              : in(2)->getType();
    return call(row->intrinsic,
                {in(0), b_.CreateBitCast(in(1), operand), b_.CreateBitCast(in(2), operand)});
  }

  /// An instruction looks in four registers, and keeps the lanes whose index is beyond them.
  Value* lookup_bytes() {
    if (size_of(instruction_.type.dtype) != 1 || instruction_.type.dtype == DType::Bool) {
      return nullptr;
    }
    llvm::Type* type = type_of({DType::UInt8, 16});
    return in_parts(16, [&](int first) {
      Value* indices = pick(in(1), first, 16);
      Value* found = nullptr;
      for (int start = 0; start < 256; start += 64) {
        llvm::SmallVector<Value*> arguments(start == 0 ? 0 : 1, found);
        for (int at = start; at < start + 64; at += 16) {
          Value* place = b_.CreateConstGEP1_32(b_.getInt8Ty(), in(0), at);
          arguments.push_back(b_.CreateAlignedLoad(type, place, llvm::Align(1)));
        }
        arguments.push_back(b_.CreateXor(indices, start));
        found = call(start == 0 ? "llvm.aarch64.neon.tbl4.v16i8" : "llvm.aarch64.neon.tbx4.v16i8",
                     arguments, type);
      }
      return found;
    });
  }
};

Value* select(const Operation& operation) {
  return ArmOperation(operation).select();
}

}  // namespace

const BackEnd kArm{select};

}  // namespace kiln::emit

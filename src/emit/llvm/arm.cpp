// The instructions of 64-bit Arm that LLVM would not find by itself.

#include <llvm/IR/PatternMatch.h>

#include "emit/llvm/back_end.h"
#include "emit/llvm/operations.h"

namespace kiln::emit {
namespace {

using llvm::Value;
using loops::Opcode;

class ArmOperation : Operation {
 public:
  explicit ArmOperation(const Operation& operation) : Operation(operation) {}

  Value* select() {
    switch (instruction_.opcode) {
      case Opcode::Min:
        return bound(llvm::Intrinsic::minimum);
      case Opcode::Max:
        return bound(llvm::Intrinsic::maximum);
      case Opcode::MulHigh:
        return multiply_high();
      case Opcode::Convert:
        return round_and_convert();
      case Opcode::Narrow:
        return narrow();
      case Opcode::ToBFloat16:
        return to_bfloat16();
      case Opcode::Pin:
        return pin();
      case Opcode::Dot:
        return operands_[2].type.lanes == lanes() ? multiply_widening() : dot();
      case Opcode::BlockDot:
        return multiply_blocks();
      case Opcode::Store:
        return store_four_bytes();
      case Opcode::Lookup:
        return lookup_bytes();
      default:
        return nullptr;
    }
  }

 private:
  /// Beside a constant, one instruction keeps a NaN as a comparison and a selection would.
  Value* bound(llvm::Intrinsic::ID intrinsic) {
    namespace pattern = llvm::PatternMatch;
    return is_float(instruction_.type.dtype) && pattern::match(in(0), pattern::m_NonNaN())
               ? b_.CreateBinaryIntrinsic(intrinsic, in(1), in(0))
               : nullptr;
  }

  Value* multiply_high() {
    const int bytes = size_of(instruction_.type.dtype);
    if (bytes != 2 && bytes != 4) {
      return nullptr;
    }
    const int width = 16 / bytes;
    return in_parts(width, [&](int first) {
      Value* x = pick(in(0), first, width);
      return call(fmt::format("llvm.aarch64.neon.sqrdmulh.v{}i{}", width, 8 * bytes),
                  {x, pick(in(1), first, width)}, x->getType());
    });
  }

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

  Value* narrow() {
    // The commonest zero point is cheaper to add at the end, by flipping the top bit.
    const bool flips = instruction_.type.dtype == DType::Int8 && instruction_.immediate == INT8_MIN;
    Value* bytes = saturate(is_signed_integer(instruction_.type.dtype) && !flips,
                            flips ? 0 : instruction_.immediate);
    return flips && bytes != nullptr ? b_.CreateXor(bytes, 0x80) : bytes;
  }

  /// The operand plus `offset`, as bytes.
  Value* saturate(bool is_signed, int64_t offset) {
    const auto words = [&](int first) {
      return call("llvm.aarch64.neon.sqxtn.v4i16", {pick(in(0), first, 4)},
                  type_of({DType::Int16, 4}));
    };
    const auto bytes = [&](Value* low, Value* high) {
      Value* x = join({low, high});
      Value* addend = llvm::ConstantInt::getSigned(x->getType(), offset);
      return call(is_signed ? "llvm.aarch64.neon.sqxtn.v8i8" : "llvm.aarch64.neon.sqxtun.v8i8",
                  {b_.CreateBinaryIntrinsic(llvm::Intrinsic::sadd_sat, x, addend)},
                  type_of({DType::Int8, 8}));
    };
    if (lanes() == 4) {
      Value* x = words(0);
      return pick(bytes(x, x), 0, 4);
    }
    return in_parts(8, [&](int first) {
      Value* low = words(first);
      return bytes(low, words(first + 4));
    });
  }

  Value* to_bfloat16() {
    return in_parts(4, [&](int first) {
      Value* rounded = call("llvm.aarch64.neon.bfcvtn", {pick(in(0), first, 4)},
                            llvm::FixedVectorType::get(b_.getBFloatTy(), 8));
      return pick(b_.CreateBitCast(rounded, type_of({DType::UInt16, 8})), 0, 4);
    });
  }

  /// Tiles of two heights begin alike. If LLVM merged those beginnings, it would part a lane from
  /// the multiplications that take it.
  Value* hold(Value* vector) {
    auto* held = llvm::cast<llvm::CallInst>(opaque(vector, "=w,0"));
    held->setCannotMerge();
    return held;
  }

  /// A scalar is pinned to a vector register too, where it can be a lane operand.
  Value* pin() {
    const int bytes = lanes() * size_of(instruction_.type.dtype);
    if (lanes() == 1 && bytes >= 2) {
      llvm::Type* vector = llvm::FixedVectorType::get(result_type(), 16 / bytes);
      Value* held = b_.CreateInsertElement(vector, in(0), uint64_t{0});
      return b_.CreateExtractElement(hold(held), uint64_t{0});
    }
    if (bytes % 8 != 0) {
      return nullptr;
    }
    const int width = std::min(lanes(), 16 * lanes() / bytes);
    return in_parts(width, [&](int first) { return hold(pick(in(0), first, width)); });
  }

  Value* multiply_widening() {
    const Multiply* row = target_.find_dot(operands_[2].type.dtype);
    Value* sums = in_parts(row->lanes, [&](int first) {
      const auto part = [&](size_t operand) { return pick(in(operand), first, row->lanes); };
      Value* sum = part(0);
      return b_.CreateAdd(sum, call(row->intrinsic, {part(2), part(1)}, sum->getType()));
    });
    if (sums != nullptr) {
      return sums;
    }
    Value* left = b_.CreateSExt(in(1), result_type());
    return b_.CreateAdd(in(0), b_.CreateMul(left, b_.CreateSExt(in(2), result_type())));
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

  /// LLVM would give each of four bytes a lane of 16 bits, and narrow them again to store them.
  Value* store_four_bytes() {
    const auto* part = llvm::dyn_cast<llvm::ShuffleVectorInst>(in(1));
    int first = 0;
    if (operands_.size() != 2 || in(1)->getType() != type_of({DType::Int8, 4}) || part == nullptr ||
        !part->isExtractSubvectorMask(first) || first % 4 != 0) {
      return nullptr;
    }
    Value* whole = part->getOperand(0);
    const int bytes = llvm::cast<llvm::FixedVectorType>(whole->getType())->getNumElements();
    if (bytes % 8 != 0) {
      return nullptr;
    }
    Value* words = b_.CreateBitCast(whole, type_of({DType::Int32, bytes / 4}));
    return b_.CreateAlignedStore(b_.CreateExtractElement(words, first / 4), in(0), llvm::Align(1));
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

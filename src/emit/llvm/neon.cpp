#include "emit/llvm/neon.h"

#include <fmt/core.h>
#include <llvm/IR/PatternMatch.h>

namespace kiln::emit {

using llvm::Value;
using loops::Opcode;

Value* NeonOperation::select_shared() const {
  switch (instruction_.opcode) {
    case Opcode::Min:
      return bound(llvm::Intrinsic::minimum);
    case Opcode::Max:
      return bound(llvm::Intrinsic::maximum);
    case Opcode::MulHigh:
      return multiply_high();
    case Opcode::Narrow:
      return narrow([&](int64_t&) { return in(0); });
    case Opcode::Pin:
      return pin();
    case Opcode::Dot:
      return operands_[2].type.lanes == lanes() ? multiply_widening() : nullptr;
    case Opcode::Store:
      return store_four_bytes();
    default:
      return nullptr;
  }
}

/// Beside a constant, one instruction keeps a NaN as a comparison and a selection would.
Value* NeonOperation::bound(llvm::Intrinsic::ID intrinsic) const {
  namespace pattern = llvm::PatternMatch;
  return is_float(instruction_.type.dtype) && pattern::match(in(0), pattern::m_NonNaN())
             ? b_.CreateBinaryIntrinsic(intrinsic, in(1), in(0))
             : nullptr;
}

Value* NeonOperation::multiply_high() const {
  const int bytes = size_of(instruction_.type.dtype);
  if (bytes != 2 && bytes != 4) {
    return nullptr;
  }
  const int width = 16 / bytes;
  return in_parts(width, [&](int first) {
    Value* x = pick(in(0), first, width);
    return call(fmt::format("{}.v{}i{}", intrinsics_.multiply_high, width, 8 * bytes),
                {x, pick(in(1), first, width)}, x->getType());
  });
}

Value* NeonOperation::narrow(FunctionRef<Value*(int64_t& addend)> make_words) const {
  if (lanes() != 4 && lanes() % 8 != 0) {
    return nullptr;
  }
  int64_t addend = instruction_.immediate;
  Value* words = make_words(addend);
  // The commonest zero point is cheaper to add at the end, by flipping the top bit.
  if (instruction_.type.dtype == DType::Int8 && addend == INT8_MIN) {
    return b_.CreateXor(saturate(words, false, 0), 0x80);
  }
  return saturate(words, is_signed_integer(instruction_.type.dtype), addend);
}

Value* NeonOperation::narrow_words(Value* words, int first) const {
  return call(fmt::format("{}.v4i16", intrinsics_.narrow), {pick(words, first, 4)},
              type_of({DType::Int16, 4}));
}

Value* NeonOperation::saturate(Value* words, bool is_signed, int64_t addend) const {
  const auto bytes = [&](Value* low, Value* high) {
    Value* x = join({low, high});
    Value* sum = b_.CreateBinaryIntrinsic(llvm::Intrinsic::sadd_sat, x,
                                          llvm::ConstantInt::getSigned(x->getType(), addend));
    return call(
        fmt::format("{}.v8i8", is_signed ? intrinsics_.narrow : intrinsics_.narrow_to_unsigned),
        {sum}, type_of({DType::Int8, 8}));
  };
  if (lanes() == 4) {
    Value* x = narrow_words(words, 0);
    return pick(bytes(x, x), 0, 4);
  }
  return in_parts(8, [&](int first) {
    Value* low = narrow_words(words, first);
    return bytes(low, narrow_words(words, first + 4));
  });
}

/// Tiles of two heights begin alike. If LLVM merged those beginnings, it would part a lane from
/// the multiplications that take it.
Value* NeonOperation::hold(Value* vector) const {
  auto* held = llvm::cast<llvm::CallInst>(opaque(vector, "=w,0"));
  held->setCannotMerge();
  return held;
}

/// A scalar is pinned to a vector register too, where it can be a lane operand.
Value* NeonOperation::pin() const {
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

Value* NeonOperation::multiply_widening() const {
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

/// LLVM would give each of four bytes a lane of 16 bits, and narrow them again to store them.
Value* NeonOperation::store_four_bytes() const {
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

}  // namespace kiln::emit

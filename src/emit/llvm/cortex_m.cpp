// The instructions of Cortex-M that LLVM would not find by itself.

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "emit/llvm/back_end.h"
#include "emit/llvm/operations.h"

namespace kiln::emit {
namespace {

using llvm::Value;
using loops::Opcode;
namespace pattern = llvm::PatternMatch;

class CortexMOperation : Operation {
 public:
  explicit CortexMOperation(const Operation& operation)
      : Operation(operation), has_helium_(target_.has("mve.fp")), has_dsp_(target_.has("dsp")) {}

  Value* select() {
    switch (instruction_.opcode) {
      case Opcode::MulHigh:
        return multiply_high();
      case Opcode::ShiftRight:
        return halve_product();
      case Opcode::Convert:
        return round_and_convert();
      case Opcode::Pin:
        return pin();
      case Opcode::Dot:
        return instruction_.type.dtype == DType::Int32 ? dot() : nullptr;
      default:
        return nullptr;
    }
  }

 private:
  Value* constant(int64_t value) const { return llvm::ConstantInt::get(result_type(), value); }

  Value* pin() {
    const loops::Type type = instruction_.type;
    if (has_helium_ && lanes() == 4 && size_of(type.dtype) == 4) {
      return opaque(in(0), "=w,0");
    }
    const bool is_word = lanes() == 1 && is_integer(type.dtype) && size_of(type.dtype) == 4;
    // The smallest cores compute only in the low registers.
    return is_word || type.is_pointer ? opaque(in(0), has_dsp_ ? "=r,0" : "=l,0") : nullptr;
  }

  Value* multiply_high() {
    const int bytes = size_of(instruction_.type.dtype);
    if (!has_helium_) {
      return bytes == 4 ? multiply_words() : nullptr;
    }
    if (bytes != 2 && bytes != 4) {
      return nullptr;
    }
    const int width = 16 / bytes;
    return in_parts(width, [&](int first) {
      Value* x = pick(in(0), first, width);
      return call(fmt::format("llvm.arm.mve.vqrdmulh.v{}i{}", width, 8 * bytes),
                  {x, pick(in(1), first, width)}, x->getType());
    });
  }

  /// Gives a funnel shift of the two words of the product, which nothing else does.
  Value* multiply_words() {
    const auto [upper, lower] = has_dsp_ ? long_product() : product_by_halves();
    return b_.CreateIntrinsic(llvm::Intrinsic::fshl, {result_type()}, {upper, lower, constant(1)});
  }

  std::pair<Value*, Value*> long_product() {
    llvm::Type* wide = result_type()->getWithNewBitWidth(64);
    Value* left = b_.CreateSExt(in(0), wide);
    Value* product = rounded_product(left, b_.CreateSExt(in(1), wide));
    Value* upper = b_.CreateTrunc(b_.CreateLShr(product, 32), result_type());
    return {upper, b_.CreateTrunc(product, result_type())};
  }

  /// For a core with no long multiplication. The lowest 16 bits are left out, and no sum overflows.
  std::pair<Value*, Value*> product_by_halves() {
    const auto halves = [&](Value* x) {
      return std::array{b_.CreateAnd(x, 0xFFFF), b_.CreateAShr(x, 16)};
    };
    const std::array a = halves(in(0));
    const std::array b = halves(in(1));
    Value* low = b_.CreateAdd(b_.CreateLShr(b_.CreateMul(a[0], b[0]), 16), constant(1 << 14));
    const std::array first = halves(b_.CreateAdd(b_.CreateMul(a[1], b[0]), low));
    Value* second = b_.CreateAdd(b_.CreateMul(a[0], b[1]), first[0]);
    Value* upper = b_.CreateAdd(b_.CreateMul(a[1], b[1]), first[1]);
    upper = b_.CreateAdd(upper, b_.CreateAShr(second, 16));
    return {upper, b_.CreateShl(second, 16)};
  }

  /// A MulHigh without its last bit is the upper word. Only the lowest value squared differs, which
  /// is then as if it had not overflowed.
  Value* halve_product() {
    Value* upper = nullptr;
    const bool matches =
        instruction_.type.dtype == DType::Int32 && pattern::match(in(1), pattern::m_One()) &&
        pattern::match(
            in(0), pattern::m_FShl(pattern::m_Value(upper), pattern::m_Value(), pattern::m_One()));
    return matches ? upper : nullptr;
  }

  Value* round_and_convert() {
    Value* real = has_helium_ ? before_rounding() : nullptr;
    if (real == nullptr) {
      return nullptr;
    }
    return in_parts(4, [&](int first) {
      return call("llvm.arm.mve.vcvtn.v4i32.v4f32", {b_.getInt32(0), pick(real, first, 4)},
                  type_of({DType::Int32, 4}));
    });
  }

  Value* dot() {
    if (lanes() == 1) {
      return dot_of_column(in(0), in(1), in(2));
    }
    const int depth = operands_[1].type.lanes / lanes();
    Value* sums = in(0);
    for (int lane = 0; lane < lanes(); ++lane) {
      const auto part = [&](size_t operand) {
        return pick(in(operand), int64_t{lane} * depth, depth);
      };
      Value* sum = b_.CreateExtractElement(in(0), lane);
      Value* left = part(1);
      sums = b_.CreateInsertElement(sums, dot_of_column(sum, left, part(2)), lane);
    }
    return sums;
  }

  Value* dot_of_column(Value* sum, Value* left, Value* right) {
    llvm::Type* word = b_.getInt32Ty();
    const int bits = static_cast<int>(left->getType()->getScalarSizeInBits());
    if (has_helium_) {
      Value* no = b_.getInt32(0);
      return call(fmt::format("llvm.arm.mve.vmldava.v{}i{}", 128 / bits, bits),
                  {no, no, no, sum, left, right}, word);
    }
    if (!has_dsp_) {
      Value* factor = b_.CreateSExt(right, word);
      return b_.CreateAdd(sum, b_.CreateMul(factor, b_.CreateSExt(left, word)));
    }
    // The even bytes make one pair of halves, and the odd ones another.
    for (int turn = 0; turn < 16; turn += bits) {
      const auto halves = [&](Value* x) {
        x = b_.CreateBitCast(x, word);
        x = turn == 0
                ? x
                : b_.CreateIntrinsic(llvm::Intrinsic::fshr, {word}, {x, x, b_.getInt32(turn)});
        return bits == 8 ? call("llvm.arm.sxtb16", {x}, word) : x;
      };
      Value* pair = halves(left);
      sum = call("llvm.arm.smlad", {pair, halves(right), sum}, word);
    }
    return sum;
  }

  bool has_helium_;
  bool has_dsp_;
};

Value* select(const Operation& operation) {
  return CortexMOperation(operation).select();
}

/// To compare with zero or a scalar, LLVM 19 turns a > b into b < a, which in Helium also holds for
/// NaN. Fences hide what the operands are.
void fence_comparisons(llvm::Function& function) {
  for (llvm::Instruction& comparison : llvm::instructions(function)) {
    if (llvm::isa<llvm::FCmpInst>(comparison) && comparison.getType()->isVectorTy()) {
      llvm::IRBuilder<> b(&comparison);
      for (llvm::Use& operand : comparison.operands()) {
        operand.set(b.CreateArithmeticFence(operand, operand->getType()));
      }
    }
  }
}

/// LLVM 19 joins a conversion of vectors and a product with 2^n into one instruction, which it
/// encodes wrongly if the number n is also needed in a register. A fence keeps the two apart.
void fence_conversions(llvm::Function& function) {
  for (llvm::Instruction& cast : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!cast.getType()->isVectorTy()) {
      continue;
    }
    if (llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(cast)) {
      Value* real = cast.getOperand(0);
      cast.setOperand(0, llvm::IRBuilder<>(&cast).CreateArithmeticFence(real, real->getType()));
    } else if (llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(cast)) {
      Value* fence =
          llvm::IRBuilder<>(cast.getNextNode()).CreateArithmeticFence(&cast, cast.getType());
      cast.replaceUsesWithIf(fence, [&](const llvm::Use& use) { return use.getUser() != fence; });
    }
  }
}

void finish(llvm::Function& function) {
  fence_comparisons(function);
  fence_conversions(function);
}

}  // namespace

const BackEnd kCortexM{select, finish};

}  // namespace kiln::emit

// The instructions of Cortex-M that LLVM would not find by itself.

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
        return lanes() == 1 ? opaque(in(0), "=r,0") : nullptr;
      case Opcode::Dot:
        return instruction_.type.dtype == DType::Int32 ? dot() : nullptr;
      default:
        return nullptr;
    }
  }

 private:
  Value* multiply_high() {
    const int bytes = size_of(instruction_.type.dtype);
    if (!has_helium_ || (bytes != 2 && bytes != 4)) {
      return nullptr;
    }
    const int width = 16 / bytes;
    return in_parts(width, [&](int first) {
      Value* x = pick(in(0), first, width);
      return call(fmt::format("llvm.arm.mve.vqrdmulh.v{}i{}", width, 8 * bytes),
                  {x, pick(in(1), first, width)}, x->getType());
    });
  }

  /// A MulHigh without its last bit is the upper word of the product. Only the lowest value squared
  /// differs, for which MulHigh promises little.
  Value* halve_product() {
    Value* wide = nullptr;
    const bool matches =
        instruction_.type.dtype == DType::Int32 && pattern::match(in(1), pattern::m_One()) &&
        pattern::match(
            in(0), pattern::m_Trunc(pattern::m_AShr(
                       pattern::m_CombineAnd(
                           pattern::m_Value(wide),
                           pattern::m_Add(pattern::m_Mul(pattern::m_Value(), pattern::m_Value()),
                                          pattern::m_SpecificInt(1 << 30))),
                       pattern::m_SpecificInt(31))));
    return matches ? b_.CreateTrunc(b_.CreateAShr(wide, 32), result_type()) : nullptr;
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
      for (int i = 0; i < 32 / bits; ++i) {
        const auto member = [&](Value* x) {
          return b_.CreateSExt(b_.CreateExtractElement(x, i), word);
        };
        Value* factor = member(left);
        sum = b_.CreateAdd(sum, b_.CreateMul(factor, member(right)));
      }
      return sum;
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

}  // namespace

const BackEnd kCortexM{select};

}  // namespace kiln::emit

// The instructions of 32-bit Arm that LLVM would not find by itself.

#include <llvm/IR/PatternMatch.h>

#include <utility>

#include "emit/llvm/armv7_finish.h"
#include "emit/llvm/back_end.h"
#include "emit/llvm/neon.h"

namespace kiln::emit {
namespace {

using llvm::Value;
using loops::Opcode;
namespace pattern = llvm::PatternMatch;
namespace intrinsic = llvm::Intrinsic;

constexpr NeonOperation::Intrinsics kIntrinsics{"llvm.arm.neon.vqrdmulh", "llvm.arm.neon.vqmovns",
                                                "llvm.arm.neon.vqmovnsu"};

class Armv7Operation : NeonOperation {
 public:
  explicit Armv7Operation(const Operation& operation) : NeonOperation(operation, kIntrinsics) {}

  Value* select() const {
    switch (instruction_.opcode) {
      case Opcode::Min:
      case Opcode::Max:
        return instruction_.type.dtype == DType::Float32 && lanes() > 1 ? select_shared() : nullptr;
      case Opcode::Narrow:
        return narrow([&](int64_t& addend) { return for_saturating(in(0), addend); });
      case Opcode::Convert:
        return saturate_to_halves();
      default:
        return select_shared();
    }
  }

 private:
  /// Words that are about to saturate to 16 bits. If they are floats that were just rounded, adding
  /// 1.5 * 2^23 leaves each in the low bits, and `addend` comes for nothing. Further from zero than
  /// 2^22 the bits only keep their order, or turn negative.
  Value* for_saturating(Value* words, int64_t& addend) const {
    constexpr float kRounder = 0x1.8p23F;
    constexpr int32_t kRounderBits = 0x4B400000;
    Value* real = nullptr;
    const auto rounded = pattern::m_Intrinsic<intrinsic::rint>(pattern::m_Value(real));
    if (!pattern::match(words, pattern::m_Freeze(pattern::m_FPToSI(rounded))) ||
        !real->getType()->getScalarType()->isFloatTy()) {
      return words;
    }
    Value* moved = b_.CreateFAdd(real, llvm::ConstantFP::get(real->getType(), kRounder));
    return b_.CreateBinaryIntrinsic(
        intrinsic::ssub_sat, b_.CreateBitCast(moved, words->getType()),
        llvm::ConstantInt::getSigned(words->getType(), kRounderBits - std::exchange(addend, 0)));
  }

  /// A conversion of words that were just clamped to the range of 16 bits.
  Value* saturate_to_halves() const {
    Value* words = nullptr;
    const llvm::APInt lowest(32, INT16_MIN, /*isSigned=*/true);
    const llvm::APInt highest(32, INT16_MAX);
    const auto raised = pattern::m_c_SMax(pattern::m_Value(words), pattern::m_SpecificInt(lowest));
    const auto clamped = pattern::m_c_SMin(raised, pattern::m_SpecificInt(highest));
    if (operands_[0].type.dtype != DType::Int32 || instruction_.type.dtype != DType::Int16 ||
        lanes() % 4 != 0 || !pattern::match(in(0), clamped)) {
      return nullptr;
    }
    int64_t addend = 0;
    words = for_saturating(words, addend);
    return in_parts(4, [&](int first) { return narrow_words(words, first); });
  }
};

Value* select(const Operation& operation) {
  return Armv7Operation(operation).select();
}

}  // namespace

const BackEnd kArmv7{select, finish_for_armv7};

}  // namespace kiln::emit

// The instructions of WebAssembly that LLVM would not find by itself, or that engines run faster
// than its choice.

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/PatternMatch.h>

#include <array>
#include <utility>

#include "emit/llvm/back_end.h"
#include "emit/llvm/operations.h"
#include "emit/llvm/wasm_finish.h"

namespace kiln::emit {
namespace {

using llvm::Value;
using loops::Opcode;

class WasmOperation : Operation {
 public:
  explicit WasmOperation(const Operation& operation) : Operation(operation) {}

  Value* select() {
    switch (instruction_.opcode) {
      case Opcode::Min:
        return on_floats("llvm.wasm.pmin", {in(1), in(0)});
      case Opcode::Max:
        return on_floats("llvm.wasm.pmax", {in(1), in(0)});
      case Opcode::MultiplyAdd:
        return target_.has("relaxed-simd")
                   ? on_floats("llvm.wasm.relaxed.madd", {in(0), in(1), in(2)})
                   : nullptr;
      case Opcode::Narrow:
        return narrow();
      case Opcode::MulHigh:
        return multiply_high();
      case Opcode::ShiftLeft:
      case Opcode::ShiftRight:
        return shift_each_lane();
      case Opcode::Scale:
        return scale();
      case Opcode::Dot:
        return dot_of_bytes();
      case Opcode::Prefetch:
        return in(0);
      default:
        return nullptr;
    }
  }

 private:
  /// Adding it to a float within 2^22 of zero leaves the nearest integer in the low bits. That
  /// takes one instruction of x86, and WebAssembly's saturating conversion takes seven.
  static constexpr float kRounder = 0x1.8p23F;
  static constexpr int32_t kRounderBits = 0x4B400000;

  /// Calls an intrinsic for each register of Float32 operands. Null for any others.
  Value* on_floats(std::string_view intrinsic, llvm::ArrayRef<Value*> operands) {
    if (!operands[0]->getType()->getScalarType()->isFloatTy() || lanes() % 4 != 0) {
      return nullptr;
    }
    return in_parts(4, [&](int first) {
      llvm::SmallVector<Value*> parts;
      for (Value* operand : operands) {
        parts.push_back(pick(operand, first, 4));
      }
      return call(fmt::format("{}.v4f32", intrinsic), parts, parts[0]->getType());
    });
  }

  /// The nearest integer plus `addend`. Beyond 2^22 it only keeps the order, down to -2^23.
  Value* round_small(Value* real, int64_t addend) {
    llvm::Type* integers = type_of({DType::Int32, lanes()});
    Value* moved = b_.CreateFAdd(real, llvm::ConstantFP::get(real->getType(), kRounder));
    return b_.CreateSub(b_.CreateBitCast(moved, integers),
                        llvm::ConstantInt::getSigned(integers, kRounderBits - addend));
  }

  Value* narrow() {
    namespace pattern = llvm::PatternMatch;
    if (lanes() % 4 != 0) {
      return nullptr;
    }
    Value* sums = in(0);
    int64_t addend = instruction_.immediate;
    Value* real = nullptr;
    if (pattern::match(sums,
                       pattern::m_Freeze(pattern::m_FPToSI(
                           pattern::m_Intrinsic<llvm::Intrinsic::rint>(pattern::m_Value(real))))) &&
        real->getType()->getScalarType()->isFloatTy()) {
      Value* lowest = llvm::ConstantFP::get(real->getType(), INT16_MIN);
      sums = round_small(on_floats("llvm.wasm.pmax", {real, lowest}), std::exchange(addend, 0));
    }
    const auto quad = [&](int first) { return pick(sums, std::min(first, lanes() - 4), 4); };
    const auto words = [&](int first) {
      Value* low = quad(first);
      Value* x = call("llvm.wasm.narrow.signed.v8i16.v4i32", {low, quad(first + 4)},
                      type_of({DType::Int16, 8}));
      return b_.CreateBinaryIntrinsic(llvm::Intrinsic::sadd_sat, x,
                                      llvm::ConstantInt::getSigned(x->getType(), addend));
    };
    const char* sign = is_signed_integer(instruction_.type.dtype) ? "signed" : "unsigned";
    const int width = std::min(lanes(), 16);
    return in_parts(width, [&](int first) {
      Value* low = words(first);
      return pick(call(fmt::format("llvm.wasm.narrow.{}.v16i8.v8i16", sign),
                       {low, width > 8 ? words(first + 8) : low}, type_of({DType::Int8, 16})),
                  0, width);
    });
  }

  Value* multiply_high() {
    if (instruction_.type.dtype == DType::Int16) {
      return in_parts(8, [&](int first) {
        Value* x = pick(in(0), first, 8);
        return call("llvm.wasm.q15mulr.sat.signed", {x, pick(in(1), first, 8)}, x->getType());
      });
    }
    if (instruction_.type.dtype != DType::Int32) {
      return nullptr;
    }
    return in_parts(4, [&](int first) {
      Value* a = pick(in(0), first, 4);
      return upper_product(a, pick(in(1), first, 4), true, int64_t{1} << 30);
    });
  }

  /// `x`, by a shuffle that seems to LLVM to need `other` too, and that engines drop. LLVM 19
  /// cannot pass these vectors through assembly.
  Value* tied_to(Value* x, Value* other) {
    llvm::Type* bytes = type_of({DType::UInt8, 16});
    llvm::SmallVector<Value*> arguments{b_.CreateBitCast(x, bytes), b_.CreateBitCast(other, bytes)};
    for (int lane = 0; lane < 16; ++lane) {
      arguments.push_back(b_.getInt32(lane));
    }
    return b_.CreateBitCast(call("llvm.wasm.shuffle", arguments, bytes), x->getType());
  }

  /// (a * b + addend) >> 31 for four words. LLVM finds the widening multiplication only where its
  /// operands are widened beside it, so they are kept from leaving the loop.
  Value* upper_product(Value* a, Value* b, bool is_signed, int64_t addend) {
    a = tied_to(a, b);
    b = tied_to(b, a);
    llvm::Type* wide = type_of({DType::Int64, 2});
    const auto doubled = [&](int first) {
      Value* left = b_.CreateIntCast(pick(a, first, 2), wide, is_signed);
      Value* product = b_.CreateMul(left, b_.CreateIntCast(pick(b, first, 2), wide, is_signed));
      Value* sum = b_.CreateAdd(product, llvm::ConstantInt::get(wide, addend));
      return b_.CreateBitCast(b_.CreateShl(sum, 1), a->getType());
    };
    Value* low = doubled(0);
    return b_.CreateShuffleVector(low, doubled(2), {1, 3, 5, 7});
  }

  /// 1 << exponent for four words. Each byte looks its bit up, and finds zero outside the table.
  Value* power_of_two(Value* exponent) {
    using Bytes = std::array<uint8_t, 16>;
    constexpr Bytes kFirstBits{0, 8, 16, 24, 0, 8, 16, 24, 0, 8, 16, 24, 0, 8, 16, 24};
    constexpr Bytes kPowers{1, 2, 4, 8, 16, 32, 64, 128};
    const auto constant = [&](llvm::ArrayRef<uint8_t> bytes) {
      return llvm::ConstantDataVector::get(b_.getContext(), bytes);
    };
    llvm::Type* type = type_of({DType::UInt8, 16});
    Value* repeated = b_.CreateShuffleVector(b_.CreateBitCast(exponent, type),
                                             {0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12});
    Value* places = b_.CreateSub(repeated, constant(kFirstBits));
    return b_.CreateBitCast(call("llvm.wasm.swizzle", {constant(kPowers), places}, type),
                            exponent->getType());
  }

  /// An instruction shifts all lanes by one count. For others, a product beats taking them apart.
  Value* shift_each_lane() {
    if (size_of(instruction_.type.dtype) != 4 || llvm::isSplatValue(in(1))) {
      return nullptr;
    }
    return in_parts(4, [&](int first) {
      Value* x = pick(in(0), first, 4);
      Value* count = pick(in(1), first, 4);
      if (instruction_.opcode == Opcode::ShiftLeft) {
        return b_.CreateMul(x, power_of_two(count));
      }
      Value* factor = power_of_two(b_.CreateXor(count, 31));
      if (!is_signed_integer(instruction_.type.dtype)) {
        return upper_product(x, factor, false, 0);
      }
      // Adding 2^31 makes it unsigned, and adds the factor to the result.
      return b_.CreateSub(upper_product(b_.CreateXor(x, 1U << 31), factor, false, 0), factor);
    });
  }

  /// Two factors, since one float cannot hold every power.
  Value* scale() {
    constexpr int kBias = 127;
    Value* twice_biased = round_small(in(1), int64_t{2} * kBias);
    Value* half = b_.CreateAShr(twice_biased, 1);
    const auto power = [&](Value* biased) {
      return b_.CreateBitCast(b_.CreateShl(biased, 23), result_type());
    };
    Value* partly = b_.CreateFMul(in(0), power(half));
    return b_.CreateFMul(partly, power(b_.CreateSub(twice_biased, half)));
  }

  /// Shifts part the two bytes of each lane, which keeps clear of shuffles.
  Value* dot_of_bytes() {
    if (instruction_.type.dtype != DType::Int16) {
      return nullptr;
    }
    Value* sum = in(0);
    for (const int shift : {8, 0}) {
      const auto member = [&](Value* x) {
        return b_.CreateAShr(b_.CreateShl(b_.CreateBitCast(x, result_type()), shift), 8);
      };
      Value* left = member(in(1));
      sum = b_.CreateAdd(sum, b_.CreateMul(left, member(in(2))));
    }
    return sum;
  }
};

Value* select(const Operation& operation) {
  return WasmOperation(operation).select();
}

}  // namespace

const BackEnd kWasm{select, finish_for_wasm};

}  // namespace kiln::emit

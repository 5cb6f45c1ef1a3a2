// The instructions of WebAssembly that LLVM would not find by itself, or that engines run faster
// than its choice.

#include <llvm-c/Target.h>
#include <llvm/IR/PatternMatch.h>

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
      // Doubled, a product has the result in its high word.
      const auto doubled = [&](int start) {
        const auto wide = [&](Value* x) {
          return b_.CreateSExt(pick(x, start, 2), type_of({DType::Int64, 2}));
        };
        Value* a = wide(in(0));
        return b_.CreateBitCast(b_.CreateShl(rounded_product(a, wide(in(1))), 1),
                                type_of({DType::Int32, 4}));
      };
      Value* low = doubled(first);
      return b_.CreateShuffleVector(low, doubled(first + 2), {1, 3, 5, 7});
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

void initialize() {
  LLVMInitializeWebAssemblyTargetInfo();
  LLVMInitializeWebAssemblyTarget();
  LLVMInitializeWebAssemblyTargetMC();
  LLVMInitializeWebAssemblyAsmPrinter();
  LLVMInitializeWebAssemblyAsmParser();
}

Value* select(const Operation& operation) {
  return WasmOperation(operation).select();
}

}  // namespace

const BackEnd kWasm{initialize, select, finish_for_wasm};

}  // namespace kiln::emit

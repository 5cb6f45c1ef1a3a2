// The x86 instructions that LLVM would not find by itself.

#include <llvm/IR/PatternMatch.h>

#include "emit/llvm/back_end.h"
#include "emit/llvm/operations.h"
#include "emit/llvm/x86_tiles.h"
#include "support/function_ref.h"

namespace kiln::emit {
namespace {

using llvm::Value;
using loops::Opcode;

class X86Operation : Operation {
 public:
  explicit X86Operation(const Operation& operation) : Operation(operation) {}

  Value* select() {
    constexpr int kRoundDown = 9;
    switch (instruction_.opcode) {
      case Opcode::Convert:
        return round_and_convert();
      case Opcode::Narrow:
        return narrow_by_packing();
      case Opcode::ToBFloat16:
        return b_.CreateBitCast(call("llvm.x86.avx512bf16.cvtneps2bf16.512", {in(0)},
                                     llvm::FixedVectorType::get(b_.getBFloatTy(), lanes())),
                                result_type());
      case Opcode::Weave:
        return target_.has("avx512bw") && lanes() == 64 ? weave() : nullptr;
      case Opcode::Scale:
        if (!target_.has("avx512f") || lanes() % 16 != 0) {
          return nullptr;
        }
        return by_sixteens("llvm.x86.avx512.mask.scalef.ps.512", [&](Value* x, int first) {
          return std::vector{x, pick(in(1), first, 16), x, all_lanes(), current_rounding()};
        });
      case Opcode::Fraction:
        return by_sixteens("llvm.x86.avx512.mask.reduce.ps.512", [&](Value* x, int) {
          return std::vector<Value*>{x, b_.getInt32(kRoundDown), x, all_lanes(),
                                     current_rounding()};
        });
      case Opcode::Reciprocal:
        return by_sixteens("llvm.x86.avx512.rcp14.ps.512",
                           [&](Value* x, int) { return std::vector{x, x, all_lanes()}; });
      case Opcode::MulHigh:
        return size_of(instruction_.type.dtype) == 4 && lanes() >= 4 ? multiply_high() : nullptr;
      case Opcode::ShiftRight:
        return halved_product();
      case Opcode::Pin:
        return pin();
      case Opcode::Lookup:
        return lookup_bytes();
      default:
        return nullptr;
    }
  }

 private:
  Value* all_lanes() { return b_.getInt16(-1); }
  Value* current_rounding() { return b_.getInt32(4); }

  /// Calls an intrinsic for each register of the first operand.
  Value* by_sixteens(std::string_view intrinsic,
                     FunctionRef<std::vector<Value*>(Value* x, int first)> arguments) {
    llvm::SmallVector<Value*> parts;
    for (int first = 0; first < lanes(); first += 16) {
      Value* x = pick(in(0), first, 16);
      parts.push_back(call(intrinsic, arguments(x, first), x->getType()));
    }
    return join(parts);
  }

  /// A constant that LLVM cannot see through, made once at the start of the function.
  Value* hidden(llvm::Constant* x, const char* constraints) {
    llvm::BasicBlock& entry = b_.GetInsertBlock()->getParent()->getEntryBlock();
    llvm::IRBuilder<> at_start(&entry, entry.begin());
    return disguised(at_start, x, constraints);
  }

  /// A broadcast, which the load does for nothing, and one shuffle under a mask. If LLVM knew the
  /// constants, it would make them a slower shuffle of two sources.
  Value* weave() {
    llvm::SmallVector<uint8_t, 64> sources;
    llvm::SmallVector<int, 64> four_times;
    for (int lane = 0; lane < 64; ++lane) {
      sources.push_back(lane / 4);
      four_times.push_back(lane % 16);
    }
    Value* places = hidden(llvm::ConstantDataVector::get(b_.getContext(), sources), "=v,0");
    Value* bits = hidden(b_.getInt64(0x1111111111111111ULL << instruction_.immediate), "=^Yk,0");
    Value* mask = b_.CreateBitCast(bits, type_of({DType::Bool, 64}));
    Value* repeated = b_.CreateShuffleVector(in(1), four_times);
    return b_.CreateSelect(mask, call("llvm.x86.avx512.pshuf.b.512", {repeated, places}), in(0));
  }

  /// Packs work within each 16 bytes, so one permutation at the end puts their results in order.
  Value* narrow_by_packing() {
    const int width = target_.vector_bytes / 4;
    if (width < 8 || (lanes() != 2 * width && lanes() != 4 * width)) {
      return nullptr;
    }
    const auto pack = [&](std::string_view name, Value* low, Value* high, DType dtype) {
      const std::string intrinsic = width == 8 ? fmt::format("llvm.x86.avx2.{}", name)
                                               : fmt::format("llvm.x86.avx512.{}.512", name);
      return call(intrinsic, {low, high}, type_of({dtype, target_.vector_bytes / size_of(dtype)}));
    };
    const auto words = [&](int first) {
      Value* x = pack("packssdw", pick(in(0), first, width), pick(in(0), first + width, width),
                      DType::Int16);
      Value* addend = llvm::ConstantInt::getSigned(x->getType(), instruction_.immediate);
      return b_.CreateBinaryIntrinsic(llvm::Intrinsic::sadd_sat, x, addend);
    };
    const DType dtype = instruction_.type.dtype;
    Value* low = words(0);
    Value* bytes = pack(is_signed_integer(dtype) ? "packsswb" : "packuswb", low,
                        lanes() == 4 * width ? words(2 * width) : low, dtype);
    std::vector<uint32_t> sources(width);
    for (int quad = 0; quad < width; ++quad) {
      sources[quad] = (quad % (width / 4) * 4) + (quad / (width / 4));
    }
    llvm::Type* quads = type_of({DType::Int32, width});
    Value* places = hidden(llvm::ConstantDataVector::get(b_.getContext(), sources), "=v,0");
    Value* ordered = call(width == 8 ? "llvm.x86.avx2.permd" : "llvm.x86.avx512.permvar.si.512",
                          {b_.CreateBitCast(bytes, quads), places}, quads);
    return pick(b_.CreateBitCast(ordered, bytes->getType()), 0, lanes());
  }

  /// Left alone, LLVM regroups integer sums and gathers loads, and then runs out of registers. The
  /// processor reorders what it needs to.
  Value* pin() {
    const int bytes = lanes() * size_of(instruction_.type.dtype);
    return bytes >= 16 && bytes <= target_.vector_bytes ? opaque(in(0), "=v,0") : nullptr;
  }

  /// One instruction both rounds to even and converts. Null where it does not apply.
  Value* round_and_convert() {
    Value* real = before_rounding();
    if (real == nullptr || lanes() < 4) {
      return nullptr;
    }
    const int width = std::min(lanes(), target_.vector_bytes / 4);
    llvm::Type* type = type_of({DType::Int32, width});
    llvm::SmallVector<Value*> parts;
    for (int first = 0; first < lanes(); first += width) {
      Value* x = pick(real, first, width);
      parts.push_back(
          width == 16
              ? call("llvm.x86.avx512.mask.cvtps2dq.512",
                     {x, llvm::Constant::getNullValue(type), all_lanes(), current_rounding()}, type)
              : call(width == 8 ? "llvm.x86.avx.cvt.ps2dq.256" : "llvm.x86.sse2.cvtps2dq", {x},
                     type));
    }
    return join(parts);
  }

  Value* multiply_high() {
    // pmuldq multiplies the even lanes in place, so the odd ones take a second turn.
    llvm::Type* pairs = type_of({DType::Int64, lanes() / 2});
    const auto product_of = [&](int parity) {
      // A shuffle moves the odd lanes down, since the ports that shift are the busiest.
      std::vector<int> sources(lanes());
      for (int lane = 0; lane < lanes(); ++lane) {
        sources[lane] = lane | parity;
      }
      const auto widened = [&](Value* x) {
        Value* moved = b_.CreateBitCast(b_.CreateShuffleVector(x, sources), pairs);
        return b_.CreateAShr(b_.CreateShl(moved, 32), 32);
      };
      Value* a = widened(in(0));
      return rounded_product(a, widened(in(1)));
    };
    Value* even = b_.CreateBitCast(b_.CreateLShr(product_of(0), 31), result_type());
    // AVX2 has a cheap blend. With AVX-512 that reloads its mask each time, so a permute is better.
    const bool blends = !target_.has_masks;
    Value* odd = blends ? b_.CreateShl(product_of(1), 1) : b_.CreateLShr(product_of(1), 31);
    std::vector<int> mask(lanes());
    for (int lane = 0; lane < lanes(); ++lane) {
      mask[lane] = lane + (lane % 2 * (blends ? lanes() : lanes() - 1));
    }
    return b_.CreateShuffleVector(even, b_.CreateBitCast(odd, result_type()), mask);
  }

  /// Half of what `multiply_high` gave is just the high words of its products. Null if this shift
  /// is anything else.
  Value* halved_product() {
    namespace pattern = llvm::PatternMatch;
    Value* even = nullptr;
    Value* odd = nullptr;
    const auto product = pattern::m_Shuffle(
        pattern::m_BitCast(pattern::m_LShr(pattern::m_Value(even), pattern::m_SpecificInt(31))),
        pattern::m_BitCast(pattern::m_LogicalShift(pattern::m_Value(odd), pattern::m_Constant())));
    if (instruction_.type.dtype != DType::Int32 || !pattern::match(in(1), pattern::m_One()) ||
        !pattern::match(in(0), product)) {
      return nullptr;
    }
    std::vector<int> mask(lanes());
    for (int lane = 0; lane < lanes(); ++lane) {
      mask[lane] = (lane | 1) + (lane % 2 * lanes());
    }
    return b_.CreateShuffleVector(b_.CreateBitCast(even, result_type()),
                                  b_.CreateBitCast(odd, result_type()), mask);
  }

  Value* lookup_bytes() {
    if (size_of(instruction_.type.dtype) != 1 || lanes() == 1) {
      return nullptr;
    }
    Value* bytes = nullptr;
    if (target_.has("avx512vbmi") && lanes() <= 64) {
      bytes = lookup_by_permuting();
    } else if (target_.has("sse4.1") && lanes() >= 16) {
      const int width = target_.has("avx2") && lanes() >= 32 ? 32 : 16;
      llvm::SmallVector<Value*> parts;
      for (int first = 0; first < lanes(); first += width) {
        parts.push_back(lookup_by_shuffling(pick(in(1), first, width), width));
      }
      bytes = join(parts);
    }
    const bool is_mask = bytes != nullptr && instruction_.type.dtype == DType::Bool;
    return is_mask ? b_.CreateIsNotNull(bytes) : bytes;
  }

  /// A shuffle looks the low four bits up in 16 bytes, and gives zero where the top bit is set. The
  /// three bits between choose among the results.
  Value* lookup_by_shuffling(Value* indices, int width) {
    llvm::Type* type = indices->getType();
    Value* flipped = b_.CreateXor(indices, llvm::ConstantInt::get(type, 0x80));
    // Or LLVM would take all 16 rows out of the loop, and spill them.
    Value* table = opaque(in(0), "=r,0");
    const auto from_row = [&](int row, Value* places) {
      Value* start = b_.CreateConstGEP1_32(b_.getInt8Ty(), table, 16 * row);
      Value* bytes = b_.CreateAlignedLoad(type_of({DType::UInt8, 16}), start, llvm::Align(1));
      return width == 32 ? call("llvm.x86.avx2.pshuf.b", {join({bytes, bytes}), places}, type)
                         : call("llvm.x86.ssse3.pshuf.b.128", {bytes, places}, type);
    };
    llvm::Type* words = type_of({DType::UInt16, width / 2});
    std::vector<Value*> pending;
    for (int row = 0; row < 8; ++row) {
      Value* low = from_row(row, indices);
      pending.push_back(b_.CreateOr(low, from_row(row + 8, flipped)));
      for (int bit = 0; (row >> bit) % 2 == 1; ++bit) {
        Value* raised =
            b_.CreateBitCast(b_.CreateShl(b_.CreateBitCast(indices, words), 3 - bit), type);
        Value* if_set = pending.back();
        pending.pop_back();
        pending.back() = b_.CreateSelect(b_.CreateIsNeg(raised), if_set, pending.back());
      }
    }
    return pending.back();
  }

  /// A table of 256 bytes is four registers.
  Value* lookup_by_permuting() {
    Value* indices = lengthen(in(1), 64);
    const auto from_half = [&](int start) {
      const auto quarter = [&](int at) {
        return b_.CreateAlignedLoad(
            indices->getType(), b_.CreateConstGEP1_32(b_.getInt8Ty(), in(0), at), llvm::Align(1));
      };
      return call("llvm.x86.avx512.vpermi2var.qi.512",
                  {quarter(start), indices, quarter(start + 64)}, indices->getType());
    };
    Value* low = from_half(0);
    Value* high = from_half(128);
    return pick(b_.CreateSelect(b_.CreateIsNeg(indices), high, low), 0, lanes());
  }
};

Value* select(const Operation& operation) {
  Value* on_tiles = select_tile_instruction(operation);
  return on_tiles != nullptr ? on_tiles : X86Operation(operation).select();
}

}  // namespace

const BackEnd kX86{select};

}  // namespace kiln::emit

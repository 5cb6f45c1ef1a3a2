#include "emit/llvm/armv7_finish.h"

#include <fmt/core.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>

#include <algorithm>

#include "emit/llvm/disguise_bases.h"
#include "emit/llvm/operations.h"

namespace kiln::emit {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

/// The whole number that one of LLVM's four roundings gives.
Value* round_by_adding(llvm::IRBuilder<>& b, intrinsic::ID kind, Value* x) {
  llvm::Type* type = x->getType();
  const unsigned bits = type->getScalarSizeInBits();
  const auto constant = [&](double value) { return llvm::ConstantFP::get(type, value); };
  const auto with_sign = [&](Value* value) {
    llvm::Type* integers = type->getWithNewType(b.getIntNTy(bits));
    Value* sign = b.CreateAnd(b.CreateBitCast(x, integers), uint64_t{1} << (bits - 1));
    return b.CreateBitCast(b.CreateOr(b.CreateBitCast(value, integers), sign), type);
  };
  const auto one_if_less = [&](Value* low, Value* high) {
    return b.CreateSelect(b.CreateFCmpOLT(low, high), constant(1), constant(0));
  };
  // From here on every number is whole, so adding this to a smaller one rounds it.
  Value* least_whole = constant(bits == 32 ? 0x1p23 : 0x1p52);
  Value* size = b.CreateUnaryIntrinsic(intrinsic::fabs, x);
  Value* whole = b.CreateFSub(b.CreateFAdd(size, least_whole), least_whole);
  whole =
      with_sign(kind == intrinsic::trunc ? b.CreateFSub(whole, one_if_less(size, whole)) : whole);
  if (kind == intrinsic::floor) {
    whole = b.CreateFSub(whole, one_if_less(x, whole));
  } else if (kind == intrinsic::ceil) {
    whole = with_sign(b.CreateFAdd(whole, one_if_less(whole, x)));
  }
  return b.CreateSelect(b.CreateFCmpOLT(size, least_whole), whole, x);
}

/// No instruction rounds, and LLVM would call the C library for each lane.
void expand_rounding(llvm::IntrinsicInst& call) {
  const intrinsic::ID kind = call.getIntrinsicID();
  if (kind == intrinsic::rint || kind == intrinsic::floor || kind == intrinsic::ceil ||
      kind == intrinsic::trunc) {
    llvm::IRBuilder<> b(&call);
    call.replaceAllUsesWith(round_by_adding(b, kind, call.getArgOperand(0)));
    call.eraseFromParent();
  }
}

/// The bytes of a vector of 8-bit or 16-bit elements, and else zero.
int small_vector_bytes(const llvm::Type* type) {
  const bool is_small = type->isVectorTy() && type->getScalarSizeInBits() <= 16;
  return is_small ? static_cast<int>(type->getPrimitiveSizeInBits() / 8) : 0;
}

int lanes_of(const Value* vector) {
  return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
}

Value* part_of(llvm::IRBuilder<>& b, Value* vector, int first, int count) {
  return b.CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
}

/// A vector of whole registers, disguised.
Value* in_registers(llvm::IRBuilder<>& b, Value* vector) {
  const int bytes = small_vector_bytes(vector->getType());
  const int width = lanes_of(vector) * (bytes % 16 == 0 ? 16 : 8) / bytes;
  llvm::SmallVector<Value*> parts;
  for (int first = 0; first < lanes_of(vector); first += width) {
    parts.push_back(disguised(b, part_of(b, vector, first, width), "=w,0"));
  }
  return parts.size() == 1 ? parts[0] : llvm::concatenateVectors(b, parts);
}

// LLVM merges an access with the widening or narrowing beside it. It has the merged one only for
// aligned memory, so it would copy the bytes through the stack.

void keep_apart(llvm::LoadInst& load) {
  const int bytes = small_vector_bytes(load.getType());
  if (bytes == 0 || (bytes != 4 && bytes % 8 != 0)) {
    return;
  }
  llvm::IRBuilder<> b(&load);
  const auto load_as = [&](llvm::Type* type) {
    return b.CreateAlignedLoad(type, load.getPointerOperand(), load.getAlign());
  };
  Value* held = nullptr;
  if (bytes == 4) {
    auto* twice =
        llvm::VectorType::getDoubleElementsVectorType(llvm::cast<llvm::VectorType>(load.getType()));
    Value* words = b.CreateBitCast(b.CreateVectorSplat(2, load_as(b.getInt32Ty())), twice);
    held = part_of(b, in_registers(b, words), 0, lanes_of(&load));
  } else {
    held = in_registers(b, load_as(load.getType()));
  }
  load.replaceAllUsesWith(held);
  load.eraseFromParent();
}

void keep_apart(llvm::StoreInst& store) {
  Value* value = store.getValueOperand();
  const int bytes = small_vector_bytes(value->getType());
  if (bytes > 0 && bytes % 8 == 0) {
    llvm::IRBuilder<> b(&store);
    store.setOperand(0, in_registers(b, value));
  }
}

/// Only the lowest four registers give lanes of 16 bits, and eight those of 32. LLVM would fill
/// them with sums, and copy each row in for each step. So pins that follow each other and whose
/// lanes are taken get those registers by name.
void place_lane_operands(llvm::BasicBlock& block) {
  constexpr int kMostRows = 4;
  const auto takes_lane = [](const llvm::User* user) { return llvm::isSplatValue(user); };
  int row = 0;
  for (llvm::Instruction& instruction : block) {
    auto* pin = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (pin == nullptr || !pin->isInlineAsm() || !pin->mayHaveSideEffects()) {
      continue;
    }
    if (std::ranges::none_of(pin->users(), takes_lane)) {
      row = 0;
    } else if (row < kMostRows) {
      const bool is_whole = pin->getType()->getPrimitiveSizeInBits() == 128;
      const std::string place = is_whole ? fmt::format("q{}", row) : fmt::format("d{}", 2 * row);
      pin->setCalledOperand(llvm::InlineAsm::get(pin->getFunctionType(), "", "={" + place + "},0",
                                                 /*hasSideEffects=*/true));
      ++row;
    }
  }
}

/// A vector's address takes no offset, but each load can move its register on to the next. LLVM
/// would rather step a pointer of its own for each, and run out.
void share_bases(llvm::BasicBlock& block) {
  disguise_bases(block, [](const llvm::Instruction& access, int64_t) {
    return access.getType()->isVectorTy();
  });
}

}  // namespace

void finish_for_armv7(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    place_lane_operands(block);
    share_bases(block);
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(block)) {
      if (auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
        expand_rounding(*call);
      } else if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
        keep_apart(*load);
      } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
        keep_apart(*store);
      }
    }
  }
}

}  // namespace kiln::emit

// The generators allocate the tile registers themselves, so each operation is a line of assembly.

#include "emit/llvm/x86_tiles.h"

#include <fmt/core.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>

namespace kiln::emit {
namespace {

using llvm::Value;
using loops::Opcode;

class TileOperation : Operation {
 public:
  explicit TileOperation(const Operation& operation) : Operation(operation) {}

  Value* select() {
    const int64_t tile = instruction_.immediate;
    switch (instruction_.opcode) {
      case Opcode::TilesBegin:
        return assemble("ldtilecfg ($0)", {configuration()});
      case Opcode::TilesEnd:
        return assemble("tilerelease", {});
      case Opcode::TileZero:
        return assemble(fmt::format("tilezero %tmm{}", tile), {});
      case Opcode::TileLoad:
        return assemble(fmt::format("tileloadd ($0,$1), %tmm{}", tile), {in(0), in(1)});
      case Opcode::TileStore:
        return assemble(fmt::format("tilestored %tmm{}, ($0,$1)", tile), {in(0), in(1)});
      case Opcode::TileMultiply: {
        const Multiply* row = target_.find_tile_multiply(weights_of(instruction_.type.dtype));
        return assemble(fmt::format("{} %tmm{}, %tmm{}, %tmm{}", row->mnemonic, tile_named_by(1),
                                    tile_named_by(0), tile),
                        {});
      }
      default:
        return nullptr;
    }
  }

 private:
  int64_t tile_named_by(size_t operand) const {
    return llvm::cast<llvm::ConstantInt>(in(operand))->getSExtValue();
  }

  Value* assemble(const std::string& text, llvm::ArrayRef<Value*> arguments) {
    llvm::SmallVector<llvm::Type*> types;
    std::string constraints;
    for (const Value* argument : arguments) {
      types.push_back(argument->getType());
      constraints += "r,";
    }
    auto* type = llvm::FunctionType::get(b_.getVoidTy(), types, false);
    return b_.CreateCall(
        llvm::InlineAsm::get(type, text, constraints + "~{memory}", /*hasSideEffects=*/true),
        arguments);
  }

  /// The first palette, with all eight registers at their full size.
  Value* configuration() {
    constexpr int kWidths = 16;
    constexpr int kHeights = 48;
    std::array<uint8_t, 64> bytes{1};
    for (int tile = 0; tile < 8; ++tile) {
      bytes[kWidths + (2 * tile)] = 64;
      bytes[kHeights + tile] = 16;
    }
    llvm::Constant* content = llvm::ConstantDataArray::get(b_.getContext(), bytes);
    auto* global = llvm::cast<llvm::GlobalVariable>(
        b_.GetInsertBlock()->getModule()->getOrInsertGlobal("tile_shapes", content->getType()));
    global->setLinkage(llvm::GlobalValue::PrivateLinkage);
    global->setConstant(true);
    global->setInitializer(content);
    return global;
  }
};

}  // namespace

Value* select_tile_instruction(const Operation& operation) {
  return TileOperation(operation).select();
}

}  // namespace kiln::emit

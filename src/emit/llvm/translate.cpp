#include "emit/llvm/translate.h"

#include <fmt/core.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <map>

#include "emit/llvm/object.h"
#include "emit/llvm/operations.h"
#include "support/integers.h"

namespace kiln::emit {
namespace {

using llvm::BasicBlock;
using llvm::Value;
using loops::Instruction;
using loops::Opcode;

/// Parameters of a parallel function that the thread team supplies.
constexpr size_t kTeamParameters = 3;

/// A quotient by a constant as a product of 32 bits and a shift, where that is exact. Else null.
/// Some cores have neither a division nor a longer product.
Value* divide_small(llvm::IRBuilder<>& b, Value* x, loops::Range range, Value* divisor) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(divisor);
  const int64_t by = constant != nullptr ? constant->getSExtValue() : 0;
  for (int shift = 0; shift < 32 && by > 0 && range.lower >= 0; ++shift) {
    const int64_t power = int64_t{1} << shift;
    const int64_t factor = ceil_div(power, by);
    if (((factor * by) - power) * range.upper < power && factor * range.upper <= UINT32_MAX) {
      return b.CreateLShr(b.CreateMul(x, b.getInt32(factor)), shift);
    }
  }
  return nullptr;
}

/// Structure, variables and calls. The plain operations are in operations.cpp.
class Translator {
 public:
  Translator(const loops::Module& sources, const loops::ModuleFacts& facts, int number,
             const Target& target, llvm::Module& module)
      : sources_(sources.functions),
        facts_(facts),
        number_(number),
        target_(target),
        module_(module),
        b_(module.getContext()) {}

  void add(size_t index) {
    const loops::Function& source = sources_[index];
    function_ = function_at(index);
    source_ = &source;
    arguments_ = nullptr;
    values_.assign(source.instructions.size(), nullptr);
    index_ = index;
    b_.SetInsertPoint(new_block());
    for (size_t i = 0; i < source.parameters.size(); ++i) {
      const int id = source.parameters[i];
      values_[id] =
          b_.CreateSExtOrBitCast(function_->getArg(i), type_of(source.instructions[id].type));
    }
    emit_block(source.body);
    b_.CreateRet(b_.getInt32(0));
  }

 private:
  llvm::Type* type_of(loops::Type type) const { return llvm_type(module_.getContext(), type); }
  BasicBlock* new_block() { return BasicBlock::Create(module_.getContext(), "", function_); }

  /// Whether an instruction's value is an index that is known to fit in 32 bits.
  bool is_short(size_t function, int id) const {
    const loops::Type type = sources_[function].instructions[id].type;
    return !facts_.empty() && type.lanes == 1 && size_of(type.dtype) == 8 &&
           facts_[function][id].range.has_value();
  }

  /// Whether it is one that is computed from such values alone.
  bool is_all_short(int id) const {
    return is_short(index_, id) &&
           std::ranges::all_of(source_->instructions[id].operands,
                               [&](int each) { return is_short(index_, each); });
  }

  static Value* call(llvm::IRBuilder<>& b, llvm::Function* callee, std::vector<Value*> arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      arguments[i] = b.CreateTruncOrBitCast(arguments[i], callee->getArg(i)->getType());
    }
    return b.CreateCall(callee, arguments);
  }

  /// Declares the function on first use. Other parts of the library see it, and nothing else does.
  llvm::Function* function_at(size_t index) {
    llvm::Function*& function = functions_[index];
    if (function == nullptr) {
      const loops::Function& source = sources_.at(index);
      std::vector<llvm::Type*> types;
      types.reserve(source.parameters.size());
      for (const int parameter : source.parameters) {
        types.push_back(is_short(index, parameter) ? b_.getInt32Ty()
                                                   : type_of(source.instructions[parameter].type));
      }
      const bool is_entry = index + 1 == sources_.size();
      function = define(
          is_entry ? entry_symbol(number_) : fmt::format("{}.{}.{}", source.name, number_, index),
          types);
      function->setLinkage(llvm::GlobalValue::ExternalLinkage);
      function->setVisibility(llvm::GlobalValue::HiddenVisibility);
    }
    return function;
  }

  llvm::Function* define(const std::string& name, const std::vector<llvm::Type*>& parameters) {
    auto* function =
        llvm::Function::Create(llvm::FunctionType::get(b_.getInt32Ty(), parameters, false),
                               llvm::GlobalValue::InternalLinkage, name, module_);
    function->addFnAttr(llvm::Attribute::NoUnwind);
    function->addFnAttr("tune-cpu", target_.tuning);
    function->addFnAttr("prefer-vector-width", std::to_string(8 * target_.vector_bytes));
    function->addFnAttr("min-legal-vector-width", std::to_string(8 * target_.vector_bytes));
    return function;
  }

  llvm::AllocaInst* allocate(llvm::Type* type) {
    BasicBlock& entry = function_->getEntryBlock();
    return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
  }

  /// An instruction's value. Those that belong to no block are made when first asked for.
  Value* value(int id) {
    const Instruction& instruction = source_->instructions[id];
    if (values_[id] != nullptr) {
      return values_[id];
    }
    switch (instruction.opcode) {
      case Opcode::Variable:
        return values_[id] = allocate(type_of(instruction.type));
      case Opcode::Stack: {
        llvm::AllocaInst* bytes =
            allocate(llvm::ArrayType::get(b_.getInt8Ty(), instruction.immediate));
        // Aligning the stack further would take a register.
        bytes->setAlignment(llvm::Align(target_.aligns_elements ? 8 : target_.vector_bytes));
        return values_[id] = bytes;
      }
      case Opcode::Data: {
        auto* data = llvm::cast<llvm::GlobalVariable>(
            module_.getOrInsertGlobal("kiln_data", b_.getInt8Ty()));
        data->setVisibility(llvm::GlobalValue::HiddenVisibility);
        return data;
      }
      default:
        return values_[id] = emit_operation(b_, target_, instruction, {});
    }
  }

  std::vector<Value*> operand_values(const Instruction& instruction) {
    std::vector<Value*> operands;
    operands.reserve(instruction.operands.size());
    for (const int operand : instruction.operands) {
      operands.push_back(value(operand));
    }
    return operands;
  }

  void emit_block(const loops::Block& block) {
    for (const int id : block) {
      values_[id] = emit(id, source_->instructions[id]);
    }
  }

  Value* emit(int id, const Instruction& instruction) {
    if (instruction.opcode == Opcode::While) {
      emit_while(instruction);
      return nullptr;
    }
    const std::vector<Value*> operands = operand_values(instruction);
    switch (instruction.opcode) {
      case Opcode::Read:
        return b_.CreateLoad(type_of(instruction.type), operands[0]);
      case Opcode::Assign:
        return b_.CreateStore(operands[1], operands[0]);
      case Opcode::Loop:
        emit_loop(id, instruction, operands[0], operands[1]);
        return nullptr;
      case Opcode::If:
        emit_if(instruction, operands[0]);
        return nullptr;
      case Opcode::Return:
        b_.CreateRet(operands[0]);
        b_.SetInsertPoint(new_block());
        return nullptr;
      case Opcode::Call:
        return call(b_, function_at(instruction.immediate), operands);
      case Opcode::External:
        return call_external(instruction.symbol, type_of(instruction.type), operands);
      case Opcode::Parallel:
        return call_parallel(instruction.immediate, operands);
      default:
        return emit_plain(id, instruction, operands);
    }
  }

  /// Short indices keep their type between instructions, and LLVM cancels the conversions.
  Value* emit_plain(int id, Instruction instruction, const std::vector<Value*>& operands) {
    const bool is_narrowed = instruction.opcode <= Opcode::Max && is_all_short(id);
    if (is_narrowed) {
      instruction.type.dtype =
          is_signed_integer(instruction.type.dtype) ? DType::Int32 : DType::UInt32;
    }
    std::vector<TypedValue> typed;
    typed.reserve(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      typed.push_back(
          is_narrowed
              ? TypedValue{b_.CreateTrunc(operands[i], b_.getInt32Ty()), instruction.type}
              : TypedValue{operands[i], source_->instructions[instruction.operands[i]].type});
    }
    Value* result =
        is_narrowed && instruction.opcode == Opcode::Div
            ? divide_small(b_, typed[0].value, *facts_[index_][instruction.operands[0]].range,
                           typed[1].value)
            : nullptr;
    result = result != nullptr ? result : emit_operation(b_, target_, instruction, typed);
    return is_narrowed ? b_.CreateSExt(result, b_.getInt64Ty()) : result;
  }

  /// LLVM can spend half its time on choosing how such a loop steps its addresses, and gains only
  /// in the loops of products, which store nothing. It leaves a disguised counter alone.
  bool has_many_addresses(const loops::Block& body) const {
    constexpr int64_t kMany = 16;
    const auto count = [&](Opcode opcode) {
      return std::ranges::count(body, opcode,
                                [&](int id) { return source_->instructions[id].opcode; });
    };
    const int64_t stores = count(Opcode::Store);
    return count(Opcode::Loop) == 0 && stores > 0 && stores + count(Opcode::Load) >= kMany;
  }

  /// Tests at the bottom, which is the form that LLVM's loop passes expect.
  void emit_loop(int id, const Instruction& loop, Value* begin, Value* end) {
    llvm::Type* type = is_all_short(id) ? b_.getInt32Ty() : b_.getInt64Ty();
    begin = b_.CreateTrunc(begin, type);
    end = b_.CreateTrunc(end, type);
    BasicBlock* before = b_.GetInsertBlock();
    BasicBlock* body = new_block();
    BasicBlock* after = new_block();
    b_.CreateCondBr(b_.CreateICmpSLT(begin, end), body, after);
    b_.SetInsertPoint(body);
    llvm::PHINode* counter = b_.CreatePHI(type, 2);
    counter->addIncoming(begin, before);
    values_[id] =
        b_.CreateSExt(has_many_addresses(loop.blocks[0]) ? disguised(b_, counter, "=r,0") : counter,
                      b_.getInt64Ty());
    emit_block(loop.blocks[0]);
    Value* next = b_.CreateNSWAdd(counter, llvm::ConstantInt::get(type, loop.immediate));
    counter->addIncoming(next, b_.GetInsertBlock());
    b_.CreateCondBr(b_.CreateICmpSLT(next, end), body, after);
    b_.SetInsertPoint(after);
  }

  void emit_while(const Instruction& loop) {
    BasicBlock* test = new_block();
    BasicBlock* body = new_block();
    BasicBlock* after = new_block();
    b_.CreateBr(test);
    b_.SetInsertPoint(test);
    emit_block(loop.blocks[0]);
    b_.CreateCondBr(value(loop.operands[0]), body, after);
    b_.SetInsertPoint(body);
    emit_block(loop.blocks[1]);
    b_.CreateBr(test);
    b_.SetInsertPoint(after);
  }

  void emit_if(const Instruction& choice, Value* condition) {
    const std::array<BasicBlock*, 2> branches{new_block(), new_block()};
    BasicBlock* after = new_block();
    b_.CreateCondBr(condition, branches[0], branches[1]);
    for (size_t i = 0; i < branches.size(); ++i) {
      b_.SetInsertPoint(branches[i]);
      emit_block(choice.blocks[i]);
      b_.CreateBr(after);
    }
    b_.SetInsertPoint(after);
  }

  Value* call_external(const std::string& symbol, llvm::Type* result,
                       const std::vector<Value*>& arguments) {
    std::vector<llvm::Type*> types;
    types.reserve(arguments.size());
    for (const Value* argument : arguments) {
      types.push_back(argument->getType());
    }
    llvm::CallInst* call = b_.CreateCall(
        module_.getOrInsertFunction(symbol, llvm::FunctionType::get(result, types, false)),
        arguments);
    call->addFnAttr(llvm::Attribute::NoBuiltin);
    return call;
  }

  /// A function of the runtime's `kiln_work` type, which unpacks the arguments for `kernel`.
  llvm::Function* thunk_for(llvm::Function* kernel) {
    llvm::Function* thunk =
        define(kernel->getName().str() + "_tasks",
               {b_.getPtrTy(), b_.getInt64Ty(), b_.getInt64Ty(), b_.getPtrTy()});
    llvm::IRBuilder<> b(BasicBlock::Create(module_.getContext(), "", thunk));
    std::vector<Value*> arguments{thunk->getArg(1), thunk->getArg(2), thunk->getArg(3)};
    for (size_t i = kTeamParameters; i < kernel->arg_size(); ++i) {
      Value* place = b.CreateConstGEP1_64(b.getInt64Ty(), thunk->getArg(0), i - kTeamParameters);
      arguments.push_back(b.CreateLoad(kernel->getArg(i)->getType(), place));
    }
    b.CreateRet(call(b, kernel, arguments));
    return thunk;
  }

  Value* call_parallel(int64_t callee, const std::vector<Value*>& operands) {
    if (thunks_[callee] == nullptr) {
      thunks_[callee] = thunk_for(function_at(callee));
    }
    // All calls share one array of arguments, which is as long as the longest needs.
    const size_t count = operands.size() - 2;
    llvm::Type* array = llvm::ArrayType::get(b_.getInt64Ty(), count);
    arguments_ = arguments_ == nullptr ? allocate(array) : arguments_;
    if (arguments_->getAllocatedType()->getArrayNumElements() < count) {
      arguments_->setAllocatedType(array);
    }
    for (size_t i = 0; i < count; ++i) {
      b_.CreateStore(operands[i + 2], b_.CreateConstGEP1_64(b_.getInt64Ty(), arguments_, i));
    }
    return call_external("kiln_parallel", b_.getInt32Ty(),
                         {operands[0], thunks_[callee], arguments_, operands[1]});
  }

  const std::vector<loops::Function>& sources_;
  const loops::ModuleFacts& facts_;
  int number_;
  const Target& target_;
  llvm::Module& module_;
  llvm::IRBuilder<> b_;
  std::map<size_t, llvm::Function*> functions_;
  std::map<size_t, llvm::Function*> thunks_;

  // The function under way.
  size_t index_ = 0;
  const loops::Function* source_ = nullptr;
  llvm::Function* function_ = nullptr;
  llvm::AllocaInst* arguments_ = nullptr;
  std::vector<Value*> values_;
};

}  // namespace

std::string entry_symbol(int number) {
  return fmt::format("kiln_entry{}", number);
}

loops::ModuleFacts facts_for(const loops::Module& module, const Target& target) {
  // An engine for WebAssembly has the registers of its host.
  const Platform& platform = *target.platform;
  return platform.pointer_bytes == 4 && platform.architecture != Architecture::WebAssembly
             ? loops::find_facts(module)
             : loops::ModuleFacts();
}

void translate(const loops::Module& module, const loops::ModuleFacts& facts, int number, Part part,
               const Target& target, LLVMModuleRef destination) {
  Translator translator(module, facts, number, target, *llvm::unwrap(destination));
  for (size_t index = part.first; index < part.end; ++index) {
    translator.add(index);
  }
}

}  // namespace kiln::emit

#include "emit/llvm/operations.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <bit>

#include "emit/llvm/back_end.h"
#include "support/error.h"

namespace kiln::emit {
namespace {

using llvm::Value;
using loops::Opcode;
namespace intrinsic = llvm::Intrinsic;

/// What serves every architecture.
class CommonOperation : Operation {
 public:
  explicit CommonOperation(const Operation& operation) : Operation(operation) {}

  Value* emit() {
    if (instruction_.opcode <= Opcode::LaneIndex) {
      return constant();
    }
    if (instruction_.opcode <= Opcode::LessEqual) {
      return is_float(operands_[0].type.dtype) ? float_arithmetic() : integer_arithmetic();
    }
    switch (instruction_.opcode) {
      case Opcode::Select:
        return b_.CreateSelect(in(0), in(1), in(2));
      case Opcode::Convert:
        return convert();
      case Opcode::Bitcast:
        return b_.CreateBitCast(in(0), result_type());
      case Opcode::Narrow:
        return narrow();
      case Opcode::FromFloat16:
        return b_.CreateFPExt(
            b_.CreateBitCast(in(0), in(0)->getType()->getWithNewType(b_.getHalfTy())),
            result_type());
      case Opcode::Splat:
        return b_.CreateVectorSplat(lanes(), in(0));
      case Opcode::Extract:
        return b_.CreateExtractElement(in(0), instruction_.immediate);
      case Opcode::Insert:
        return b_.CreateInsertElement(in(0), in(1), instruction_.immediate);
      case Opcode::Part:
        return pick(in(0), instruction_.immediate, lanes());
      case Opcode::Join: {
        llvm::SmallVector<Value*> vectors;
        for (const TypedValue& operand : operands_) {
          vectors.push_back(operand.value);
        }
        return join(vectors);
      }
      case Opcode::AddPairs: {
        Value* even = pick(in(0), 0, lanes(), 2);
        Value* odd = pick(in(0), 1, lanes(), 2);
        return is_float(instruction_.type.dtype) ? b_.CreateFAdd(even, odd)
                                                 : b_.CreateAdd(even, odd);
      }
      case Opcode::Zip: {
        std::vector<int> sources(lanes());
        for (int lane = 0; lane < lanes(); ++lane) {
          sources[lane] = (lane / 2) + (lane % 2 * lanes() / 2);
        }
        return b_.CreateShuffleVector(in(0), in(1), sources);
      }
      case Opcode::Weave:
        return weave();
      case Opcode::Pin:
        return in(0);
      case Opcode::Dot:
        return dot();
      case Opcode::Offset:
        return b_.CreateGEP(b_.getInt8Ty(), in(0), in(1));
      case Opcode::Load:
        return from_memory(load());
      case Opcode::Store:
        return store();
      case Opcode::Lookup:
        return from_memory(lookup());
      case Opcode::Prefetch:
        return b_.CreateIntrinsic(
            intrinsic::prefetch, {b_.getPtrTy()},
            {in(0), b_.getInt32(0), b_.getInt32(4 - instruction_.immediate), b_.getInt32(1)});
      default:
        internal_error("not a plain operation");
    }
  }

 private:
  llvm::Type* memory_type(loops::Type type) const {
    return type_of(type.dtype == DType::Bool ? type.with(DType::UInt8) : type);
  }

  /// Complex numbers are held as 64 bits, but aligned as their parts.
  llvm::Align alignment_of(loops::Type type) const {
    return llvm::Align(target_.aligns_elements ? std::min(size_of(type.dtype), 4) : 1);
  }

  Value* from_memory(Value* stored) {
    return instruction_.type.dtype == DType::Bool ? b_.CreateIsNotNull(stored) : stored;
  }

  llvm::Constant* lane_index(loops::Type type) const {
    std::vector<llvm::Constant*> indices(type.lanes);
    for (int lane = 0; lane < type.lanes; ++lane) {
      indices[lane] = llvm::ConstantInt::get(type_of({type.dtype}), lane);
    }
    return type.lanes == 1 ? indices[0] : llvm::ConstantVector::get(indices);
  }

  Value* constant() const {
    const int64_t bits = instruction_.immediate;
    if (instruction_.opcode == Opcode::LaneIndex) {
      return lane_index(instruction_.type);
    }
    if (instruction_.type.is_pointer) {
      return llvm::Constant::getNullValue(result_type());
    }
    return is_float(instruction_.type.dtype)
               ? llvm::ConstantFP::get(result_type(), std::bit_cast<double>(bits))
               : llvm::ConstantInt::get(result_type(), bits, true);
  }

  Value* float_arithmetic() {
    switch (instruction_.opcode) {
      case Opcode::Add:
        return b_.CreateFAdd(in(0), in(1));
      case Opcode::Sub:
        return b_.CreateFSub(in(0), in(1));
      case Opcode::Mul:
        return b_.CreateFMul(in(0), in(1));
      case Opcode::Div:
        return b_.CreateFDiv(in(0), in(1));
      case Opcode::Min:
        return b_.CreateSelect(b_.CreateFCmpOLT(in(0), in(1)), in(0), in(1));
      case Opcode::Max:
        return b_.CreateSelect(b_.CreateFCmpOGT(in(0), in(1)), in(0), in(1));
      case Opcode::Neg:
        return b_.CreateFNeg(in(0));
      case Opcode::Abs:
        return b_.CreateUnaryIntrinsic(intrinsic::fabs, in(0));
      case Opcode::Sqrt:
        return b_.CreateUnaryIntrinsic(intrinsic::sqrt, in(0));
      case Opcode::Floor:
        return b_.CreateUnaryIntrinsic(intrinsic::floor, in(0));
      case Opcode::Ceil:
        return b_.CreateUnaryIntrinsic(intrinsic::ceil, in(0));
      case Opcode::Trunc:
        return b_.CreateUnaryIntrinsic(intrinsic::trunc, in(0));
      case Opcode::RoundEven:
        return b_.CreateUnaryIntrinsic(intrinsic::rint, in(0));
      case Opcode::MultiplyAdd:
        return b_.CreateIntrinsic(intrinsic::fmuladd, {result_type()}, {in(0), in(1), in(2)});
      case Opcode::Scale:
        return scale_by(in(1));
      case Opcode::Equal:
        return b_.CreateFCmpOEQ(in(0), in(1));
      case Opcode::NotEqual:
        return b_.CreateFCmpUNE(in(0), in(1));
      case Opcode::Less:
        return b_.CreateFCmpOLT(in(0), in(1));
      case Opcode::LessEqual:
        return b_.CreateFCmpOLE(in(0), in(1));
      default:
        internal_error("not an operation on floats");
    }
  }

  Value* integer_arithmetic() {
    const bool is_signed = is_signed_integer(operands_[0].type.dtype);
    switch (instruction_.opcode) {
      case Opcode::Add:
        return b_.CreateAdd(in(0), in(1));
      case Opcode::Sub:
        return b_.CreateSub(in(0), in(1));
      case Opcode::Mul:
        return b_.CreateMul(in(0), in(1));
      case Opcode::Div:
        return is_signed ? b_.CreateSDiv(in(0), in(1)) : b_.CreateUDiv(in(0), in(1));
      case Opcode::Rem:
        return is_signed ? b_.CreateSRem(in(0), in(1)) : b_.CreateURem(in(0), in(1));
      case Opcode::Min:
        return b_.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, in(0),
                                        in(1));
      case Opcode::Max:
        return b_.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, in(0),
                                        in(1));
      case Opcode::And:
        return b_.CreateAnd(in(0), in(1));
      case Opcode::Or:
        return b_.CreateOr(in(0), in(1));
      case Opcode::Xor:
        return b_.CreateXor(in(0), in(1));
      case Opcode::ShiftLeft:
        return b_.CreateShl(in(0), in(1));
      case Opcode::ShiftRight:
        return is_signed ? b_.CreateAShr(in(0), in(1)) : b_.CreateLShr(in(0), in(1));
      case Opcode::Neg:
        return b_.CreateNeg(in(0));
      case Opcode::Abs:
        return is_signed ? b_.CreateBinaryIntrinsic(intrinsic::abs, in(0), b_.getFalse()) : in(0);
      case Opcode::CountLeadingZeros:
        return b_.CreateBinaryIntrinsic(intrinsic::ctlz, in(0), b_.getFalse());
      case Opcode::CountOnes:
        return b_.CreateUnaryIntrinsic(intrinsic::ctpop, in(0));
      case Opcode::MulHigh:
        return multiply_high();
      case Opcode::Equal:
        return b_.CreateICmpEQ(in(0), in(1));
      case Opcode::NotEqual:
        return b_.CreateICmpNE(in(0), in(1));
      case Opcode::Less:
        return is_signed ? b_.CreateICmpSLT(in(0), in(1)) : b_.CreateICmpULT(in(0), in(1));
      case Opcode::LessEqual:
        return is_signed ? b_.CreateICmpSLE(in(0), in(1)) : b_.CreateICmpULE(in(0), in(1));
      default:
        internal_error("not an operation on integers");
    }
  }

  Value* convert() {
    const bool from_signed = is_signed_integer(operands_[0].type.dtype);
    const bool to_signed = is_signed_integer(instruction_.type.dtype);
    const auto cast = llvm::CastInst::getCastOpcode(in(0), from_signed, result_type(), to_signed);
    Value* result = b_.CreateCast(cast, in(0), result_type());
    const bool may_overflow =
        is_float(operands_[0].type.dtype) && !is_float(instruction_.type.dtype);
    return may_overflow ? b_.CreateFreeze(result) : result;
  }

  Value* narrow() {
    const auto saturated = [&](Value* x, DType dtype, int lowest, int highest) {
      x = b_.CreateBinaryIntrinsic(intrinsic::smax, x,
                                   llvm::ConstantInt::getSigned(x->getType(), lowest));
      x = b_.CreateBinaryIntrinsic(intrinsic::smin, x,
                                   llvm::ConstantInt::getSigned(x->getType(), highest));
      return b_.CreateTrunc(x, type_of(instruction_.type.with(dtype)));
    };
    Value* words = saturated(in(0), DType::Int16, INT16_MIN, INT16_MAX);
    Value* addend = llvm::ConstantInt::getSigned(words->getType(), instruction_.immediate);
    const int lowest = is_signed_integer(instruction_.type.dtype) ? INT8_MIN : 0;
    return saturated(b_.CreateBinaryIntrinsic(intrinsic::sadd_sat, words, addend),
                     instruction_.type.dtype, lowest, lowest + UINT8_MAX);
  }

  Value* weave() {
    const int group = lanes() / operands_[1].type.lanes;
    std::vector<int> mask(lanes());
    for (int lane = 0; lane < lanes(); ++lane) {
      mask[lane] = lane % group == instruction_.immediate ? lanes() + (lane / group) : lane;
    }
    return b_.CreateShuffleVector(in(0), lengthen(in(1), lanes()), mask);
  }

  Value* multiply_high() {
    const int bits = 8 * size_of(instruction_.type.dtype);
    llvm::Type* wide = result_type()->getWithNewBitWidth(2 * bits);
    Value* a = b_.CreateSExt(in(0), wide);
    Value* product = rounded_product(a, b_.CreateSExt(in(1), wide));
    return b_.CreateTrunc(b_.CreateAShr(product, bits - 1), result_type());
  }

  Value* dot() {
    const Multiply* row = instruction_.type.dtype == DType::Int16
                              ? &target_.narrow_multiply()
                              : target_.find_dot(weights_of(operands_[2].type.dtype));
    expect(row != nullptr && row->lanes == lanes(), "a dot is an instruction of the target");
    const bool is_real = is_float(row->types.sums);
    llvm::Type* operand = is_real
                              ? llvm::FixedVectorType::get(b_.getBFloatTy(), lanes() * row->depth)
                              : in(2)->getType();
    switch (target_.is_modelled() ? Multiply::Form::Arithmetic : row->form) {
      case Multiply::Form::Accumulating:
        return call(row->intrinsic,
                    {in(0), b_.CreateBitCast(in(1), operand), b_.CreateBitCast(in(2), operand)});
      case Multiply::Form::AccumulatingLanes:
        return call(row->intrinsic, {in(0), b_.CreateBitCast(in(1), result_type()),
                                     b_.CreateBitCast(in(2), result_type())});
      case Multiply::Form::Products:
        return b_.CreateAdd(in(0), call(row->intrinsic, {in(1), in(2)}));
      default:
        return is_real ? dot_of_bfloat16() : dot_by_arithmetic(row->depth);
    }
  }

  /// The products are exact, and are added one by one.
  Value* dot_of_bfloat16() {
    llvm::Type* pairs = type_of(instruction_.type.with(DType::UInt32));
    Value* sum = in(0);
    for (const int shift : {0, 16}) {
      const auto member = [&](Value* x) {
        Value* bits = b_.CreateAnd(b_.CreateShl(b_.CreateBitCast(x, pairs), shift), 0xFFFF0000);
        return b_.CreateBitCast(bits, result_type());
      };
      Value* left = member(in(1));
      sum = b_.CreateFAdd(sum, b_.CreateFMul(left, member(in(2))));
    }
    return sum;
  }

  Value* dot_by_arithmetic(int group) {
    llvm::Type* wide = type_of({instruction_.type.dtype, lanes() * group});
    Value* left = b_.CreateIntCast(in(1), wide, is_signed_integer(operands_[1].type.dtype));
    Value* products = b_.CreateMul(left, b_.CreateSExt(in(2), wide));
    Value* sum = pick(products, 0, lanes(), group);
    for (int member = 1; member < group; ++member) {
      sum = b_.CreateAdd(sum, pick(products, member, lanes(), group));
    }
    return b_.CreateAdd(in(0), sum);
  }

  Value* first_lanes(Value* count, int total) {
    Value* limited = b_.CreateBinaryIntrinsic(intrinsic::smin, count, b_.getInt64(total));
    limited = b_.CreateBinaryIntrinsic(intrinsic::smax, limited, b_.getInt64(0));
    Value* bound = b_.CreateVectorSplat(total, b_.CreateTrunc(limited, b_.getInt32Ty()));
    return b_.CreateICmpSLT(lane_index({DType::Int32, total}), bound);
  }

  /// The count of a partial access that is better done as a shorter vector, else zero.
  int short_length(Value* count) const {
    const auto* known = llvm::dyn_cast<llvm::ConstantInt>(count);
    return known != nullptr && !target_.has_masks ? static_cast<int>(known->getSExtValue()) : 0;
  }

  Value* load() {
    llvm::Type* type = memory_type(instruction_.type);
    const llvm::Align alignment = alignment_of(instruction_.type);
    if (operands_.size() == 1) {
      return b_.CreateAlignedLoad(type, in(0), alignment);
    }
    if (const int length = short_length(in(1))) {
      llvm::Type* part = llvm::FixedVectorType::get(type->getScalarType(), length);
      return lengthen(b_.CreateAlignedLoad(part, in(0), alignment), lanes());
    }
    return b_.CreateMaskedLoad(type, in(0), alignment, first_lanes(in(1), lanes()),
                               llvm::Constant::getNullValue(type));
  }

  Value* store() {
    const loops::Type type = operands_[1].type;
    Value* value = type.dtype == DType::Bool ? b_.CreateZExt(in(1), memory_type(type)) : in(1);
    const llvm::Align alignment = alignment_of(type);
    if (operands_.size() == 2) {
      return b_.CreateAlignedStore(value, in(0), alignment);
    }
    if (const int length = short_length(in(2))) {
      return b_.CreateAlignedStore(pick(value, 0, length), in(0), alignment);
    }
    return b_.CreateMaskedStore(value, in(0), alignment, first_lanes(in(2), type.lanes));
  }

  Value* lookup() {
    llvm::Type* element = memory_type({instruction_.type.dtype});
    const auto entry = [&](Value* index) {
      Value* address = b_.CreateGEP(element, in(0), b_.CreateZExt(index, b_.getInt64Ty()));
      return b_.CreateAlignedLoad(element, address, alignment_of(instruction_.type));
    };
    if (lanes() == 1) {
      return entry(in(1));
    }
    Value* result = llvm::PoisonValue::get(memory_type(instruction_.type));
    for (int lane = 0; lane < lanes(); ++lane) {
      result = b_.CreateInsertElement(result, entry(b_.CreateExtractElement(in(1), lane)), lane);
    }
    return result;
  }
};

}  // namespace

Value* Operation::pick(Value* vector, int64_t first, int count, int step) const {
  std::vector<int> mask(count);
  for (int i = 0; i < count; ++i) {
    mask[i] = static_cast<int>(first) + (i * step);
  }
  return b_.CreateShuffleVector(vector, mask);
}

Value* Operation::lengthen(Value* vector, int count) const {
  const int length = llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
  std::vector<int> mask(count);
  for (int i = 0; i < count; ++i) {
    mask[i] = std::min(i, length);
  }
  return b_.CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()), mask);
}

Value* Operation::join(llvm::ArrayRef<Value*> vectors) const {
  return vectors.size() == 1 ? vectors[0] : llvm::concatenateVectors(b_, vectors);
}

Value* Operation::in_parts(int width, FunctionRef<Value*(int first)> make) const {
  if (lanes() % width != 0) {
    return nullptr;
  }
  llvm::SmallVector<Value*> parts;
  for (int first = 0; first < lanes(); first += width) {
    parts.push_back(make(first));
  }
  return join(parts);
}

Value* Operation::rounded_product(Value* a, Value* b) const {
  const int bits = 8 * size_of(instruction_.type.dtype);
  Value* half = llvm::ConstantInt::get(a->getType(), int64_t{1} << (bits - 2));
  Value* product = b_.CreateMul(a, b);
  return b_.CreateAdd(product, half);
}

Value* Operation::scale_by(Value* whole) const {
  // Two factors, since one float cannot hold every power.
  llvm::Type* integers = type_of(instruction_.type.with(DType::Int32));
  const auto power = [&](Value* exponent) {
    Value* biased = b_.CreateAdd(exponent, llvm::ConstantInt::get(integers, 127));
    return b_.CreateBitCast(b_.CreateShl(biased, 23), result_type());
  };
  Value* exponent = b_.CreateFreeze(b_.CreateFPToSI(whole, integers));
  Value* half = b_.CreateAShr(exponent, 1);
  Value* partly = b_.CreateFMul(in(0), power(half));
  return b_.CreateFMul(partly, power(b_.CreateSub(exponent, half)));
}

Value* Operation::call(std::string_view intrinsic, llvm::ArrayRef<Value*> arguments,
                       llvm::Type* result) const {
  llvm::SmallVector<llvm::Type*> types;
  for (const Value* argument : arguments) {
    types.push_back(argument->getType());
  }
  auto* type = llvm::FunctionType::get(result != nullptr ? result : result_type(), types, false);
  return b_.CreateCall(b_.GetInsertBlock()->getModule()->getOrInsertFunction(intrinsic, type),
                       arguments);
}

Value* Operation::opaque(Value* x, const char* constraints) const {
  auto* type = llvm::FunctionType::get(x->getType(), {x->getType()}, false);
  return b_.CreateCall(llvm::InlineAsm::get(type, "", constraints, /*hasSideEffects=*/true), {x});
}

Value* Operation::before_rounding() const {
  const auto* rounded = llvm::dyn_cast<llvm::IntrinsicInst>(in(0));
  const bool matches = rounded != nullptr && rounded->getIntrinsicID() == intrinsic::rint &&
                       operands_[0].type.dtype == DType::Float32 &&
                       instruction_.type.dtype == DType::Int32;
  return matches ? rounded->getArgOperand(0) : nullptr;
}

llvm::Type* llvm_type(llvm::LLVMContext& context, loops::Type type) {
  if (type.is_pointer) {
    return llvm::PointerType::get(context, 0);
  }
  llvm::Type* element =
      llvm::Type::getIntNTy(context, type.dtype == DType::Bool ? 1 : 8 * size_of(type.dtype));
  if (is_float(type.dtype)) {
    element = type.dtype == DType::Float32 ? llvm::Type::getFloatTy(context)
                                           : llvm::Type::getDoubleTy(context);
  }
  return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
}

Value* disguised(llvm::IRBuilder<>& builder, Value* value, const char* constraints) {
  auto* type = llvm::FunctionType::get(value->getType(), {value->getType()}, false);
  llvm::CallInst* call = builder.CreateCall(
      llvm::InlineAsm::get(type, "", constraints, /*hasSideEffects=*/false), {value});
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  return call;
}

Value* emit_operation(llvm::IRBuilder<>& builder, const Target& target,
                      const loops::Instruction& instruction,
                      const std::vector<TypedValue>& operands) {
  const Operation operation(builder, target, instruction, operands);
  const BackEnd& back_end = back_end_for(*target.platform);
  const bool selects = back_end.select != nullptr && !target.is_modelled();
  Value* own = selects ? back_end.select(operation) : nullptr;
  return own != nullptr ? own : CommonOperation(operation).emit();
}

}  // namespace kiln::emit

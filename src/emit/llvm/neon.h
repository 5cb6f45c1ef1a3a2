#pragma once

#include <string_view>

#include "emit/llvm/operations.h"

namespace kiln::emit {

/// What the vectors of 32-bit and of 64-bit Arm have in common.
class NeonOperation : protected Operation {
 public:
  /// LLVM's names for the instructions, without the types that end them.
  struct Intrinsics {
    std::string_view multiply_high;
    std::string_view narrow;
    std::string_view narrow_to_unsigned;
  };

  NeonOperation(const Operation& operation, const Intrinsics& intrinsics)
      : Operation(operation), intrinsics_(intrinsics) {}

 protected:
  /// Null where neither has anything better than LLVM's choice.
  llvm::Value* select_shared() const;

  /// The Narrow of these Int32 lanes. `make_words` gives them, plus what it is passed if that is
  /// free, and then makes that zero.
  llvm::Value* narrow(FunctionRef<llvm::Value*(int64_t& addend)> make_words) const;
  /// Four of them, from `first` on, saturated to 16 bits.
  llvm::Value* narrow_words(llvm::Value* words, int first) const;

 private:
  llvm::Value* bound(llvm::Intrinsic::ID intrinsic) const;
  llvm::Value* multiply_high() const;
  llvm::Value* saturate(llvm::Value* words, bool is_signed, int64_t addend) const;
  llvm::Value* hold(llvm::Value* vector) const;
  llvm::Value* pin() const;
  llvm::Value* multiply_widening() const;
  llvm::Value* store_four_bytes() const;

  const Intrinsics& intrinsics_;
};

}  // namespace kiln::emit

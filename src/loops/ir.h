#pragma once

// The low-level IR: structured control flow over scalars and fixed-width vectors. It knows nothing
// of tensors.

#include <cstdint>
#include <string>
#include <vector>

#include "kiln/dtype.h"

namespace kiln::loops {

/// Bool is a byte in memory and a mask elsewhere. The 16-bit floats and Complex64 do not occur.
struct Type {
  DType dtype = DType::Int64;
  int lanes = 1;
  bool is_pointer = false;

  Type with(DType other) const { return {other, lanes}; }
  bool operator==(const Type&) const = default;
};

constexpr Type kIndex{DType::Int64};
constexpr Type kStatus{DType::Int32};
constexpr Type kPointer{DType::UInt64, 1, true};

enum class Opcode : uint8_t {
  // These belong to no block, and are valid throughout their function.
  Parameter,
  Constant,   ///< Every lane holds `immediate`: an integer, or the bits of a double.
  LaneIndex,  ///< 0, 1, 2, ...
  Variable,   ///< A place for Read and Assign.
  Stack,      ///< The address of `immediate` bytes, aligned for any vector.
  Data,       ///< The address of the module's read-only data.

  Read,    ///< (variable)
  Assign,  ///< (variable, value)

  // Lane by lane. Integers wrap; dividing them by zero and shifting too far are undefined.
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  Min,  ///< a < b ? a : b, so b if either is NaN.
  Max,  ///< a > b ? a : b. Where a is a constant, both may take -0 to be less than 0.
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Neg,
  Abs,
  Sqrt,
  Floor,
  Ceil,
  Trunc,
  RoundEven,
  CountLeadingZeros,
  CountOnes,
  MultiplyAdd,  ///< (a, b, c): a * b + c, rounded once where the target can.
  Scale,        ///< (x, n): x * 2^n in Float32, for a whole n within 252 of zero.
  // Only for a builder that has estimates; there Scale also rounds any n down by itself.
  Fraction,    ///< x - floor(x), and zero for an infinity.
  Reciprocal,  ///< 1 / x to 14 bits.

  /// (a, b): (a * b + 2^(bits-2)) >> (bits-1), computed wide. The lowest value squared, which alone
  /// does not fit, wraps or saturates.
  MulHigh,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Select,
  Convert,  ///< As a C cast. A float beyond the integer's range gives some value.
  /// Between types of the same total size. An `immediate` of 1 promises that the operand, wherever
  /// the result matters, is not negative.
  Bitcast,
  Narrow,  ///< (Int32 vector): x + `immediate`, saturated to 8 bits. The addend is within 2^14.
  /// (Float32 vector): the bits of the nearest bfloat16, with subnormals flushed. Only for a target
  /// that multiplies those.
  ToBFloat16,
  FromFloat16,  ///< (UInt16): the Float32 with that value. Only for a target that has it.

  Splat,
  Extract,   ///< (vector): lane `immediate`.
  Insert,    ///< (vector, scalar): with lane `immediate` replaced.
  Part,      ///< (vector): the lanes from `immediate` on.
  Join,      ///< (vectors...): the lanes of one after those of the other.
  AddPairs,  ///< (vector): half as many lanes, each the sum of two neighbours.
  Zip,       ///< (a, b): twice as many lanes, taken from each in turn.
  /// (groups, vector): lane `immediate` of each group of lanes is replaced by one of the vector.
  Weave,
  /// (vector): the same, in a register by now. A back end may keep loads from moving across it.
  Pin,
  /// (sums, a, b): adds to each lane of the sums the products of the lanes of a and b that lie in
  /// it. The types are those of one of the target's multiply instructions, with UInt16 for
  /// bfloat16. On Arm there may be several registers of sums, or part of one if it widens.
  Dot,
  /// (sums, a, b): each half of a is a row, and each half of b a column. Adds their four dots to
  /// the sums, which are in row-major order.
  BlockDot,

  // The tile unit, whose registers are named by `immediate`. Each holds 16 rows of 64 bytes.
  TilesBegin,
  TilesEnd,
  TileZero,
  TileLoad,   ///< (pointer, bytes from row to row)
  TileStore,  ///< (pointer, bytes from row to row)
  /// (left, right), which are constants that name registers. Its type is that of the weights.
  TileMultiply,

  Offset,    ///< (pointer, bytes)
  Load,      ///< (pointer[, count]): only the first `count` lanes are read; the rest are zero.
  Store,     ///< (pointer, value[, count])
  Lookup,    ///< (pointer to 256 elements, UInt8 indices)
  Prefetch,  ///< (pointer), which need not be valid, into cache level `immediate`.

  Loop,    ///< (begin, end) {body}: its value counts up in steps of `immediate`.
  While,   ///< {test} {body}: the operand is computed by the first block.
  If,      ///< (condition) {then} {else}
  Return,  ///< (status)

  Call,      ///< Calls function `immediate` of the module, and gives its status.
  External,  ///< Calls `symbol` of the runtime or the C library.
  /// (session, tasks, arguments...): calls function `immediate` on the session's threads, with
  /// (first task, end task, that thread's scratch memory, arguments...). Gives any failing status.
  Parallel,
};

/// Instructions are numbered by their place in Function::instructions.
using Block = std::vector<int>;

struct Instruction {
  Opcode opcode;
  Type type;
  std::vector<int> operands;
  int64_t immediate = 0;
  std::string symbol;
  std::vector<Block> blocks;

  bool operator==(const Instruction&) const = default;
};

/// Every function gives a status, which is zero unless a Return says otherwise.
struct Function {
  std::string name;
  std::vector<Instruction> instructions;
  std::vector<int> parameters;
  Block body;
};

/// The last function is the entry, and the only one that the runtime can see.
struct Module {
  std::vector<Function> functions;
};

}  // namespace kiln::loops

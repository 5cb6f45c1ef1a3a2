#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <vector>

#include "loops/ir.h"
#include "support/function_ref.h"

namespace kiln::loops {

class Builder;

/// A value in a function under construction. The default is "none", and tests false.
struct Expr {
  Builder* builder = nullptr;
  int id = -1;

  explicit operator bool() const { return builder != nullptr; }
  Type type() const;
  DType dtype() const { return type().dtype; }
  int lanes() const { return type().lanes; }
  /// The value of an integer or Bool constant.
  std::optional<int64_t> constant() const;
};

using Exprs = std::vector<Expr>;

/// An Expr, or a literal that takes the type of the operand beside it.
struct Operand {
  Operand(Expr value) : expr(value) {}
  template <std::integral T>
  Operand(T value) : integer(static_cast<int64_t>(value)), real(static_cast<double>(value)) {}
  Operand(double value) : integer(static_cast<int64_t>(value)), real(value) {}

  Expr expr;
  int64_t integer = 0;
  double real = 0;
};

/// A mutable local.
class Variable {
 public:
  Variable() = default;
  explicit Variable(Expr place) : place_(place) {}
  Expr get() const;
  void set(const Operand& value) const;

 private:
  Expr place_;
};

/// Appends instructions to a function. It folds arithmetic on constant indices, drops control flow
/// that is already decided, and repeats a scalar operand across the lanes of a vector one.
class Builder {
 public:
  /// `has_estimates` says that the target has Fraction and Reciprocal, for Float32 by sixteens, and
  /// `converts_halves` that it has FromFloat16.
  explicit Builder(Function& function, bool has_estimates = false, bool converts_halves = false)
      : function_(function),
        has_estimates_(has_estimates),
        converts_halves_(converts_halves),
        blocks_{&function.body} {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  bool has_estimates(Type type) const {
    return has_estimates_ && type.dtype == DType::Float32 && type.lanes % 16 == 0;
  }
  bool converts_halves() const { return converts_halves_; }
  const Instruction& instruction(Expr value) const { return function_.instructions[value.id]; }
  Expr append(Opcode opcode, Type type, const Exprs& operands, int64_t immediate = 0);

  /// Adds a parameter after the others. It may be called at any time.
  Expr parameter(Type type);
  /// `value` as an Expr of `type`. An Expr must have the type's dtype already.
  Expr make(Type type, const Operand& value);
  Expr index(int64_t value) { return make(kIndex, value); }
  Expr boolean(bool value) { return make({DType::Bool}, value ? 1 : 0); }
  Expr lane_index(Type type) { return declare(Opcode::LaneIndex, type, 0); }
  Expr stack(int64_t bytes) { return declare(Opcode::Stack, kPointer, bytes); }
  Expr data() { return declare(Opcode::Data, kPointer, 0); }
  /// A variable without a value yet, and one that starts here with `initial`.
  Variable variable(Type type) { return Variable(declare(Opcode::Variable, type, 0)); }
  Variable variable(Expr initial);

  /// With `count`, only that many lanes are touched. It may lie outside 0 .. lanes.
  Expr load(Type type, Expr pointer, Expr count = {});
  void store(Expr pointer, Expr value, Expr count = {});
  void prefetch(Expr pointer, int level) { append(Opcode::Prefetch, {}, {pointer}, level); }

  void loop(const Operand& begin, const Operand& end, int64_t step, FunctionRef<void(Expr)> body);
  void loop(const Operand& count, FunctionRef<void(Expr)> body) { loop(0, count, 1, body); }
  void loop_while(FunctionRef<Expr()> test, FunctionRef<void()> body);
  void when(Expr condition, FunctionRef<void()> then);
  void branch(Expr condition, FunctionRef<void()> then, FunctionRef<void()> otherwise);
  /// Leaves the function with `status` if `condition` holds.
  void return_if(Expr condition, const Operand& status);

  Expr external(std::string symbol, Type result, const Exprs& arguments);

 private:
  Expr declare(Opcode opcode, Type type, int64_t immediate);
  void add_block(Expr owner, FunctionRef<void()> build);

  Function& function_;
  bool has_estimates_;
  bool converts_halves_;
  std::vector<Block*> blocks_;
};

Expr apply(Opcode opcode, Expr x);
Expr apply(Opcode opcode, const Operand& a, const Operand& b);

// clang-format off
inline Expr operator+(const Operand& a, const Operand& b) { return apply(Opcode::Add, a, b); }
inline Expr operator-(const Operand& a, const Operand& b) { return apply(Opcode::Sub, a, b); }
inline Expr operator*(const Operand& a, const Operand& b) { return apply(Opcode::Mul, a, b); }
inline Expr operator/(const Operand& a, const Operand& b) { return apply(Opcode::Div, a, b); }
inline Expr operator%(const Operand& a, const Operand& b) { return apply(Opcode::Rem, a, b); }
inline Expr operator&(const Operand& a, const Operand& b) { return apply(Opcode::And, a, b); }
inline Expr operator|(const Operand& a, const Operand& b) { return apply(Opcode::Or, a, b); }
inline Expr operator^(const Operand& a, const Operand& b) { return apply(Opcode::Xor, a, b); }
inline Expr operator<<(const Operand& a, const Operand& b) { return apply(Opcode::ShiftLeft, a, b); }
inline Expr operator>>(const Operand& a, const Operand& b) { return apply(Opcode::ShiftRight, a, b); }
inline Expr operator<(const Operand& a, const Operand& b) { return apply(Opcode::Less, a, b); }
inline Expr operator>(const Operand& a, const Operand& b) { return apply(Opcode::Less, b, a); }
inline Expr operator<=(const Operand& a, const Operand& b) { return apply(Opcode::LessEqual, a, b); }
inline Expr operator>=(const Operand& a, const Operand& b) { return apply(Opcode::LessEqual, b, a); }
inline Expr equal(const Operand& a, const Operand& b) { return apply(Opcode::Equal, a, b); }
inline Expr not_equal(const Operand& a, const Operand& b) { return apply(Opcode::NotEqual, a, b); }
/// Both give `b` if either operand is NaN.
inline Expr minimum(const Operand& a, const Operand& b) { return apply(Opcode::Min, a, b); }
inline Expr maximum(const Operand& a, const Operand& b) { return apply(Opcode::Max, a, b); }
inline Expr operator-(Expr x) { return apply(Opcode::Neg, x); }
inline Expr abs(Expr x) { return apply(Opcode::Abs, x); }
inline Expr is_nan(Expr x) { return not_equal(x, x); }
// clang-format on

/// Keeps a NaN.
Expr clamp(Expr x, const Operand& lower, const Operand& upper);
Expr multiply_add(Expr a, const Operand& b, const Operand& c);
Expr select(Expr condition, const Operand& if_true, const Operand& if_false);
Expr convert(Expr x, DType dtype);
/// The lanes change in number if the elements change in size.
Expr bitcast(Expr x, DType dtype);
Expr splat(Expr x, int lanes);
Expr extract(Expr vector, int lane);
Expr insert(Expr vector, int lane, Expr value);
/// `lanes` of a vector, from `first` on.
Expr part(Expr vector, int first, int lanes);
/// One long vector from several of one type. An operation on it is done on each of them in turn
/// before the next begins, so their latencies overlap.
Expr join(const Exprs& vectors);
/// The sums of neighbouring lanes of `first`, and then of `second`.
Expr add_pairs(Expr first, Expr second);
/// The lanes of both, in turn.
Expr zip(Expr first, Expr second);
/// Keeps a hot loop in the order in which it was written, which is one that fits the registers.
Expr pin(Expr vector);
Expr offset(Expr pointer, const Operand& bytes);

/// a / b for indices that are not negative, which is cheaper than signed division.
Expr quotient(Expr a, const Operand& b);

/// Combines all lanes, whose number is a power of two, by halves.
Expr fold_lanes(Expr vector, FunctionRef<Expr(Expr, Expr)> combine);

}  // namespace kiln::loops

#include "loops/builder.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace kiln::loops {
namespace {

bool is_comparison(Opcode opcode) {
  return opcode >= Opcode::Equal && opcode <= Opcode::LessEqual;
}

/// The type that two operands share, and the builder of whichever is an Expr.
std::pair<Builder*, Type> common_type(const Operand& a, const Operand& b) {
  const Expr typed = a.expr ? a.expr : b.expr;
  expect(typed.builder != nullptr, "one operand must have a type");
  Type type = typed.type();
  type.lanes = std::max(type.lanes, b.expr ? b.expr.lanes() : 1);
  return {typed.builder, type};
}

std::optional<int64_t> fold(Opcode opcode, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (opcode) {
    case Opcode::Add:
      return x + y;
    case Opcode::Sub:
      return x - y;
    case Opcode::Mul:
      return x * y;
    case Opcode::Min:
      return std::min(a, b);
    case Opcode::Max:
      return std::max(a, b);
    case Opcode::Equal:
      return a == b;
    case Opcode::NotEqual:
      return a != b;
    case Opcode::Less:
      return a < b;
    case Opcode::LessEqual:
      return a <= b;
    default:
      return std::nullopt;
  }
}

/// The result of index arithmetic that needs no instruction, or none.
Expr simplify(Opcode opcode, Expr a, Expr b) {
  const std::optional<int64_t> left = a.constant();
  const std::optional<int64_t> right = b.constant();
  if (const auto value = left && right ? fold(opcode, *left, *right) : std::nullopt) {
    return a.builder->make(is_comparison(opcode) ? Type{DType::Bool} : kIndex, *value);
  }
  if ((opcode == Opcode::Add || opcode == Opcode::Sub) && right == 0) {
    return a;
  }
  if (opcode == Opcode::Add && left == 0) {
    return b;
  }
  if (opcode == Opcode::Mul && (left == 0 || right == 1)) {
    return a;
  }
  if (opcode == Opcode::Mul && (right == 0 || left == 1)) {
    return b;
  }
  return {};
}

}  // namespace

Type Expr::type() const {
  return builder->instruction(*this).type;
}

std::optional<int64_t> Expr::constant() const {
  const Instruction& instruction = builder->instruction(*this);
  if (instruction.opcode != Opcode::Constant || is_float(instruction.type.dtype)) {
    return std::nullopt;
  }
  return instruction.immediate;
}

Expr Variable::get() const {
  return place_.builder->append(Opcode::Read, place_.type(), {place_});
}

void Variable::set(const Operand& value) const {
  place_.builder->append(Opcode::Assign, {}, {place_, place_.builder->make(place_.type(), value)});
}

Expr Builder::declare(Opcode opcode, Type type, int64_t immediate) {
  function_.instructions.push_back({opcode, type, {}, immediate});
  return {this, static_cast<int>(function_.instructions.size()) - 1};
}

Expr Builder::append(Opcode opcode, Type type, const Exprs& operands, int64_t immediate) {
  const Expr result = declare(opcode, type, immediate);
  for (const Expr operand : operands) {
    expect(operand.builder == this, "an operand belongs to this function");
    function_.instructions.back().operands.push_back(operand.id);
  }
  blocks_.back()->push_back(result.id);
  return result;
}

Expr Builder::parameter(Type type) {
  const Expr result = declare(Opcode::Parameter, type, 0);
  function_.parameters.push_back(result.id);
  return result;
}

Expr Builder::make(Type type, const Operand& value) {
  if (value.expr) {
    expect(value.expr.dtype() == type.dtype, "operands have one element type");
    return splat(value.expr, type.lanes);
  }
  return declare(Opcode::Constant, type,
                 is_float(type.dtype) ? std::bit_cast<int64_t>(value.real) : value.integer);
}

Variable Builder::variable(Expr initial) {
  const Variable result = variable(initial.type());
  result.set(initial);
  return result;
}

Expr Builder::load(Type type, Expr pointer, Expr count) {
  const std::optional<int64_t> known = count ? count.constant() : type.lanes;
  if (known && *known <= 0) {
    return make(type, 0);
  }
  return append(Opcode::Load, type, known >= type.lanes ? Exprs{pointer} : Exprs{pointer, count});
}

void Builder::store(Expr pointer, Expr value, Expr count) {
  const std::optional<int64_t> known = count ? count.constant() : value.lanes();
  if (!known || *known > 0) {
    append(Opcode::Store, {},
           known >= value.lanes() ? Exprs{pointer, value} : Exprs{pointer, value, count});
  }
}

void Builder::add_block(Expr owner, FunctionRef<void()> build) {
  Block block;
  blocks_.push_back(&block);
  build();
  blocks_.pop_back();
  function_.instructions[owner.id].blocks.push_back(std::move(block));
}

void Builder::loop(const Operand& begin, const Operand& end, int64_t step,
                   FunctionRef<void(Expr)> body) {
  const Expr first = make(kIndex, begin);
  const Expr limit = make(kIndex, end);
  const std::optional<int64_t> from = first.constant();
  const std::optional<int64_t> to = limit.constant();
  if (from && to && *to - *from <= step) {
    if (*from < *to) {
      body(first);
    }
    return;
  }
  const Expr counter = append(Opcode::Loop, kIndex, {first, limit}, step);
  add_block(counter, [&] { body(counter); });
}

void Builder::loop_while(FunctionRef<Expr()> test, FunctionRef<void()> body) {
  const Expr loop = append(Opcode::While, {}, {});
  add_block(loop, [&] {
    const Expr condition = test();
    function_.instructions[loop.id].operands = {condition.id};
  });
  add_block(loop, body);
}

void Builder::when(Expr condition, FunctionRef<void()> then) {
  branch(condition, then, [] {});
}

void Builder::branch(Expr condition, FunctionRef<void()> then, FunctionRef<void()> otherwise) {
  if (const std::optional<int64_t> known = condition.constant()) {
    (*known != 0 ? then : otherwise)();
    return;
  }
  const Expr choice = append(Opcode::If, {}, {condition});
  add_block(choice, then);
  add_block(choice, otherwise);
}

void Builder::return_if(Expr condition, const Operand& status) {
  when(condition, [&] { append(Opcode::Return, {}, {make(kStatus, status)}); });
}

Expr Builder::external(std::string symbol, Type result, const Exprs& arguments) {
  const Expr call = append(Opcode::External, result, arguments);
  function_.instructions[call.id].symbol = std::move(symbol);
  return call;
}

Expr apply(Opcode opcode, Expr x) {
  return x.builder->append(opcode, x.type(), {x});
}

Expr apply(Opcode opcode, const Operand& a, const Operand& b) {
  const auto [builder, type] = common_type(a, b);
  const Expr left = builder->make(type, a);
  const Expr right = builder->make(type, b);
  if (const Expr simpler = type == kIndex ? simplify(opcode, left, right) : Expr{}) {
    return simpler;
  }
  return builder->append(opcode, is_comparison(opcode) ? type.with(DType::Bool) : type,
                         {left, right});
}

Expr clamp(Expr x, const Operand& lower, const Operand& upper) {
  return minimum(upper, maximum(lower, x));
}

Expr multiply_add(Expr a, const Operand& b, const Operand& c) {
  if (!is_float(a.dtype())) {
    return (a * b) + c;
  }
  Builder& builder = *a.builder;
  const Type type{a.dtype(),
                  std::max(common_type(a, b).second.lanes, common_type(a, c).second.lanes)};
  return builder.append(Opcode::MultiplyAdd, type,
                        {builder.make(type, a), builder.make(type, b), builder.make(type, c)});
}

Expr select(Expr condition, const Operand& if_true, const Operand& if_false) {
  auto [builder, type] = common_type(if_true, if_false);
  type.lanes = std::max(type.lanes, condition.lanes());
  return builder->append(
      Opcode::Select, type,
      {splat(condition, type.lanes), builder->make(type, if_true), builder->make(type, if_false)});
}

Expr convert(Expr x, DType dtype) {
  if (x.dtype() == dtype) {
    return x;
  }
  return dtype == DType::Bool ? not_equal(x, 0)
                              : x.builder->append(Opcode::Convert, x.type().with(dtype), {x});
}

Expr bitcast(Expr x, DType dtype) {
  const Type type{dtype, x.lanes() * size_of(x.dtype()) / size_of(dtype)};
  return type == x.type() ? x : x.builder->append(Opcode::Bitcast, type, {x});
}

Expr splat(Expr x, int lanes) {
  if (x.lanes() == lanes) {
    return x;
  }
  expect(x.lanes() == 1, "vector operands have the same number of lanes");
  return x.builder->append(Opcode::Splat, {x.dtype(), lanes}, {x});
}

Expr extract(Expr vector, int lane) {
  return vector.lanes() == 1
             ? vector
             : vector.builder->append(Opcode::Extract, {vector.dtype()}, {vector}, lane);
}

Expr insert(Expr vector, int lane, Expr value) {
  return vector.lanes() == 1
             ? value
             : vector.builder->append(Opcode::Insert, vector.type(), {vector, value}, lane);
}

Expr part(Expr vector, int first, int lanes) {
  return lanes == vector.lanes()
             ? vector
             : vector.builder->append(Opcode::Part, {vector.dtype(), lanes}, {vector}, first);
}

Expr join(const Exprs& vectors) {
  const Expr first = vectors.at(0);
  const Type type{first.dtype(), first.lanes() * static_cast<int>(vectors.size())};
  return vectors.size() == 1 ? first : first.builder->append(Opcode::Join, type, vectors);
}

Expr add_pairs(Expr first, Expr second) {
  return first.builder->append(Opcode::AddPairs, first.type(), {join({first, second})});
}

Expr zip(Expr first, Expr second) {
  return first.builder->append(Opcode::Zip, {first.dtype(), 2 * first.lanes()}, {first, second});
}

Expr pin(Expr vector) {
  return vector.builder->append(Opcode::Pin, vector.type(), {vector});
}

Expr offset(Expr pointer, const Operand& bytes) {
  const Expr distance = pointer.builder->make(kIndex, bytes);
  return distance.constant() == 0
             ? pointer
             : pointer.builder->append(Opcode::Offset, kPointer, {pointer, distance});
}

Expr quotient(Expr a, const Operand& b) {
  const Expr divisor = a.builder->make(kIndex, b);
  const std::optional<int64_t> left = a.constant();
  const std::optional<int64_t> right = divisor.constant();
  if (right == 0 || right == 1) {
    return a;  // An extent of zero has no indices, so such code never runs.
  }
  if (left && right) {
    return a.builder->index(*left / *right);
  }
  const auto natural = [](Expr x) {
    return x.constant() ? bitcast(x, DType::UInt64)
                        : x.builder->append(Opcode::Bitcast, x.type().with(DType::UInt64), {x}, 1);
  };
  return bitcast(natural(a) / natural(divisor), DType::Int64);
}

Expr fold_lanes(Expr vector, FunctionRef<Expr(Expr, Expr)> combine) {
  while (vector.lanes() > 2) {
    const int half = vector.lanes() / 2;
    const Expr low = part(vector, 0, half);
    vector = combine(low, part(vector, half, half));
  }
  if (vector.lanes() == 1) {
    return vector;
  }
  const Expr low = extract(vector, 0);
  return combine(low, extract(vector, 1));
}

}  // namespace kiln::loops

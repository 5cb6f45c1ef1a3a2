#include "emit/c/helpers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "loops/facts.h"
#include "support/error.h"

namespace kiln::emit {
namespace {

using loops::Opcode;

/// {T} is the operands' type, {U} an unsigned type that is not promoted to int, and {bits} the
/// size of {T}.
struct Recipe {
  Opcode opcode;
  const char* name;
  int operands;
  const char* body;
  /// Where floats need another.
  const char* float_body = nullptr;
};

constexpr auto kRecipes = std::to_array<Recipe>({
    {Opcode::Add, "add", 2, "return ({T})(({U})a + ({U})b);"},
    {Opcode::Sub, "subtract", 2, "return ({T})(({U})a - ({U})b);"},
    // No compiler may fuse a volatile product with a sum, which would skip a rounding.
    {Opcode::Mul, "multiply", 2, "return ({T})(({U})a * ({U})b);",
     "const volatile {T} rounded = a * b;\n  return rounded;"},
    {Opcode::Div, "divide", 2, "return ({T})(a / b);"},
    {Opcode::Rem, "remainder", 2, "return ({T})(a % b);"},
    {Opcode::Min, "min", 2, "return a < b ? a : b;"},
    {Opcode::Max, "max", 2, "return a > b ? a : b;"},
    {Opcode::And, "and", 2, "return ({T})(a & b);"},
    {Opcode::Or, "or", 2, "return ({T})(a | b);"},
    {Opcode::Xor, "xor", 2, "return ({T})(a ^ b);"},
    {Opcode::ShiftLeft, "shift_left", 2, "return ({T})(({U})a << (b & ({bits} - 1)));"},
    {Opcode::ShiftRight, "shift_right", 2, "return ({T})(a >> (b & ({bits} - 1)));"},
    {Opcode::Neg, "negate", 1, "return ({T})(0 - ({U})a);", "return -a;"},
    {Opcode::Abs, "abs", 1, "return a > 0 ? a : ({T})(0 - ({U})a);"},
    {Opcode::CountLeadingZeros, "leading_zeros", 1,
     "int count = 0;\n"
     "  while (count < {bits} && (({U})a >> ({bits} - 1 - count) & 1) == 0) {{\n"
     "    ++count;\n  }}\n  return ({T})count;"},
    {Opcode::CountOnes, "ones", 1,
     "int count = 0;\n  for (int bit = 0; bit < {bits}; ++bit) {{\n"
     "    count += (int)(({U})a >> bit & 1);\n  }}\n  return ({T})count;"},
    {Opcode::MulHigh, "multiply_high", 2,
     "return ({T})(((int64_t)a * b + ((int64_t)1 << ({bits} - 2))) >> ({bits} - 1));"},
    {Opcode::Equal, "equal", 2, "return a == b;"},
    {Opcode::NotEqual, "not_equal", 2, "return a != b;"},
    {Opcode::Less, "less", 2, "return a < b;"},
    {Opcode::LessEqual, "less_equal", 2, "return a <= b;"},
});

std::string suffix(loops::Type type) {
  if (type.is_pointer || type.dtype == DType::Bool) {
    return type.is_pointer ? "pointer" : "bool";
  }
  return fmt::format("{}{}", name_of(type.dtype)[0], 8 * size_of(type.dtype));
}

std::string float_literal(double value, bool is_single) {
  if (std::isnan(value)) {
    return "NAN";
  }
  if (std::isinf(is_single ? static_cast<float>(value) : value)) {
    return value < 0 ? "-INFINITY" : "INFINITY";
  }
  const std::string digits =
      is_single ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") +
         (is_single ? "f" : "");
}

}  // namespace

std::string c_type(loops::Type type) {
  if (type.is_pointer) {
    return "char*";
  }
  if (is_float(type.dtype)) {
    return type.dtype == DType::Float32 ? "float" : "double";
  }
  return fmt::format("{}_t", name_of(type.dtype == DType::Bool ? DType::UInt8 : type.dtype));
}

std::string c_literal(const loops::Instruction& constant) {
  const DType dtype = constant.type.dtype;
  if (constant.type.is_pointer) {
    return "(char*)NULL";
  }
  if (is_float(dtype)) {
    return float_literal(std::bit_cast<double>(constant.immediate), dtype == DType::Float32);
  }
  const int64_t value = wrapped_value(constant);
  if (value == INT32_MIN && dtype != DType::UInt64) {
    return "INT32_MIN";
  }
  if (is_signed_integer(dtype)) {
    return value == INT64_MIN ? "INT64_MIN" : std::to_string(value);
  }
  const auto size = static_cast<uint64_t>(value);
  return std::to_string(size) + (size > INT32_MAX ? "u" : "");
}

std::string Helpers::operation(Opcode opcode, loops::Type type) {
  const std::string name = c_type(type);
  if (opcode == Opcode::Load) {
    return define("load_" + suffix(type),
                  fmt::format("{0} @(const char* from) {{\n  {0} value;\n"
                              "  memcpy(&value, from, sizeof(value));\n  return value{1};",
                              name, type.dtype == DType::Bool ? " != 0" : ""));
  }
  if (opcode == Opcode::Store) {
    return define(
        "store_" + suffix(type),
        fmt::format("void @(char* to, {} value) {{\n  memcpy(to, &value, sizeof(value));", name));
  }
  const auto* recipe = std::ranges::find(kRecipes, opcode, &Recipe::opcode);
  const int bits = 8 * size_of(type.dtype);
  expect(recipe != kRecipes.end() && (opcode != Opcode::MulHigh || bits <= 32),
         "C has a spelling for each operation");
  const bool has_own_body = is_float(type.dtype) && recipe->float_body != nullptr;
  const std::string body = fmt::format(
      fmt::runtime(has_own_body ? recipe->float_body : recipe->body), fmt::arg("T", name),
      fmt::arg("U", bits > 32 ? "uint64_t" : "uint32_t"), fmt::arg("bits", bits));
  const bool compares = opcode >= Opcode::Equal && opcode <= Opcode::LessEqual;
  return define(fmt::format("{}_{}", recipe->name, suffix(type)),
                fmt::format("{} @({} a{}) {{\n  {}", compares ? "uint8_t" : name, name,
                            recipe->operands == 2 ? ", " + name + " b" : "", body));
}

std::string Helpers::float_to_integer(DType from, DType to) {
  const bool is_signed = is_signed_integer(to);
  const int bits = 8 * size_of(to);
  const double limit = std::ldexp(1.0, bits - (is_signed ? 1 : 0));
  const bool is_single = from == DType::Float32;
  return define(
      fmt::format("{}_from_{}", suffix({to}), suffix({from})),
      fmt::format("{0} @({1} a) {{\n  return a >= {2} ? {3}INT{4}_MAX : a > {5} ? ({0})a : {6};",
                  c_type({to}), c_type({from}), float_literal(limit, is_single),
                  is_signed ? "" : "U", bits, float_literal(is_signed ? -limit : 0, is_single),
                  is_signed ? fmt::format("INT{}_MIN", bits) : "0"));
}

std::string Helpers::bitcast(DType from, DType to) {
  return define(fmt::format("{}_from_bits_of_{}", suffix({to}), suffix({from})),
                fmt::format("{0} @({1} a) {{\n  {0} value;\n"
                            "  memcpy(&value, &a, sizeof(value));\n  return value;",
                            c_type({to}), c_type({from})));
}

std::string Helpers::define(const std::string& name, std::string definition) {
  definitions_.try_emplace(name, std::move(definition.replace(definition.find('@'), 1, name)));
  return name;
}

std::string Helpers::definitions() const {
  std::string text;
  for (const auto& [name, definition] : definitions_) {
    text += fmt::format("KILN_HELPER {}\n}}\n\n", definition);
  }
  return text;
}

}  // namespace kiln::emit

#include "loops/printer.h"

#include <fmt/core.h>

#include <array>
#include <bit>

namespace kiln::loops {
namespace {

// clang-format off
constexpr std::array kOpcodeNames = {
    "parameter", "constant", "lane_index", "variable", "stack", "data", "read", "assign", "add",
    "sub", "mul", "div", "rem", "min", "max", "and", "or", "xor", "shift_left", "shift_right",
    "neg", "abs", "sqrt", "floor", "ceil", "trunc", "round_even", "count_leading_zeros",
    "count_ones", "multiply_add", "scale", "fraction", "reciprocal", "mul_high", "equal",
    "not_equal", "less", "less_equal", "select", "convert", "bitcast", "narrow", "to_bfloat16",
    "from_float16", "splat", "extract", "insert", "part", "join", "add_pairs", "zip", "weave",
    "pin", "dot", "block_dot", "tiles_begin", "tiles_end", "tile_zero", "tile_load", "tile_store",
    "tile_multiply", "offset", "load", "store", "lookup", "prefetch", "loop", "while", "if",
    "return", "call", "external", "parallel"};
// clang-format on
static_assert(kOpcodeNames.size() == static_cast<size_t>(Opcode::Parallel) + 1);

std::string type_string(const Type& type) {
  if (type.is_pointer) {
    return "pointer";
  }
  return type.lanes == 1 ? std::string(name_of(type.dtype))
                         : fmt::format("{}x{}", name_of(type.dtype), type.lanes);
}

bool has_value(Opcode opcode) {
  return opcode != Opcode::Assign && opcode != Opcode::Store && opcode != Opcode::Prefetch &&
         opcode != Opcode::While && opcode != Opcode::If && opcode != Opcode::Return &&
         (opcode < Opcode::TilesBegin || opcode > Opcode::TileMultiply);
}

bool has_immediate(Opcode opcode) {
  return opcode == Opcode::Stack || opcode == Opcode::Extract || opcode == Opcode::Insert ||
         opcode == Opcode::Narrow || opcode == Opcode::Weave || opcode == Opcode::Part ||
         opcode == Opcode::Prefetch || opcode == Opcode::Loop ||
         (opcode >= Opcode::TileZero && opcode <= Opcode::TileMultiply);
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Module& module, const Function& function, std::string& text)
      : module_(module), function_(function), text_(text) {}

  void print() {
    std::string parameters;
    for (const int number : function_.parameters) {
      parameters += fmt::format("{}%{}: {}", parameters.empty() ? "" : ", ", number,
                                type_string(function_.instructions[number].type));
    }
    text_ += fmt::format("function {}({}) {{\n", function_.name, parameters);
    for (int number = 0; number < std::ssize(function_.instructions); ++number) {
      const Opcode opcode = function_.instructions[number].opcode;
      if (opcode > Opcode::Constant && opcode <= Opcode::Data) {
        print(number, "  ");
      }
    }
    for (const int number : function_.body) {
      print(number, "  ");
    }
    text_ += "}\n\n";
  }

 private:
  std::string operand(int number) const {
    const Instruction& source = function_.instructions[number];
    if (source.opcode != Opcode::Constant) {
      return fmt::format("%{}", number);
    }
    return is_float(source.type.dtype) ? fmt::format("{}", std::bit_cast<double>(source.immediate))
                                       : std::to_string(source.immediate);
  }

  void print(int number, const std::string& indent) {
    const Instruction& instruction = function_.instructions[number];
    const Opcode opcode = instruction.opcode;
    text_ += indent;
    if (has_value(opcode)) {
      text_ += fmt::format("%{}: {} = ", number, type_string(instruction.type));
    }
    text_ += kOpcodeNames.at(static_cast<size_t>(opcode));
    if (opcode == Opcode::Call || opcode == Opcode::Parallel) {
      text_ += " " + module_.functions.at(instruction.immediate).name;
    } else if (opcode == Opcode::External) {
      text_ += " " + instruction.symbol;
    } else if (has_immediate(opcode)) {
      text_ += fmt::format("[{}]", instruction.immediate);
    }
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      text_ += (i == 0 ? " " : ", ") + operand(instruction.operands[i]);
    }
    for (const Block& block : instruction.blocks) {
      text_ += " {\n";
      for (const int inner : block) {
        print(inner, indent + "  ");
      }
      text_ += indent + "}";
    }
    text_ += '\n';
  }

  const Module& module_;
  const Function& function_;
  std::string& text_;
};

}  // namespace

std::string to_string(const Module& module) {
  std::string text;
  for (const Function& function : module.functions) {
    FunctionPrinter(module, function, text).print();
  }
  return text;
}

}  // namespace kiln::loops

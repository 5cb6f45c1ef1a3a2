#include "emit/c/printer.h"

#include <algorithm>
#include <map>

#include "emit/c/helpers.h"
#include "emit/c/scalarize.h"
#include "loops/facts.h"
#include "support/error.h"

namespace kiln::emit {
namespace {

using loops::Instruction;
using loops::Opcode;

/// A longer expression gets a name, and so does one that is used twice.
constexpr size_t kLongestInlined = 44;
constexpr size_t kLineWidth = 100;

struct Expression {
  std::string text;
  /// Whether it needs brackets as the operand of an operator.
  bool is_compound = false;

  std::string bracketed() const { return is_compound ? "(" + text + ")" : text; }
};

const char* operator_of(Opcode opcode) {
  static const std::map<Opcode, const char*> operators = {
      {Opcode::Add, "+"},    {Opcode::Sub, "-"},       {Opcode::Mul, "*"},
      {Opcode::Div, "/"},    {Opcode::Offset, "+"},    {Opcode::Less, "<"},
      {Opcode::Equal, "=="}, {Opcode::NotEqual, "!="}, {Opcode::LessEqual, "<="}};
  return operators.contains(opcode) ? operators.at(opcode) : nullptr;
}

const char* math_function_of(Opcode opcode) {
  static const std::map<Opcode, const char*> functions = {
      {Opcode::Abs, "fabs"},  {Opcode::Sqrt, "sqrt"},   {Opcode::Floor, "floor"},
      {Opcode::Ceil, "ceil"}, {Opcode::Trunc, "trunc"}, {Opcode::RoundEven, "rint"}};
  return functions.contains(opcode) ? functions.at(opcode) : nullptr;
}

class FunctionPrinter {
 public:
  FunctionPrinter(const loops::Module& module, const loops::Function& function,
                  const std::vector<loops::Fact>& facts, Helpers& helpers)
      : module_(module),
        function_(function),
        facts_(facts),
        helpers_(helpers),
        values_(function.instructions.size()) {}

  std::string print() {
    std::string parameters;
    for (const int id : function_.parameters) {
      parameters += fmt::format("{}{} {}", parameters.empty() ? "" : ", ", held_type(id),
                                name(id, at(id).type.is_pointer ? "p" : "n"));
    }
    line(fmt::format("KILN_KERNEL int32_t {}({}) {{", function_.name, parameters));
    ++depth_;
    for (int id = 0; id < function_.instructions.size(); ++id) {
      declare(id, at(id));
    }
    print_block(function_.body);
    line("return 0;");
    return text_ + "}\n\n";
  }

 private:
  const Instruction& at(int id) const { return function_.instructions[id]; }

  bool is_narrowed(int id) const { return size_of(at(id).type.dtype) == 8 && facts_[id].range; }
  bool is_int32(int id) const { return is_narrowed(id) || at(id).type.dtype == DType::Int32; }
  std::string held_type(int id) const { return is_narrowed(id) ? "int32_t" : c_type(at(id).type); }

  std::string name(int id, const char* stem) {
    values_[id] = {stem + std::to_string(next_name_++)};
    return values_[id].text;
  }

  /// Breaks a long line after a comma.
  void line(std::string text) {
    std::string indent(2 * depth_, ' ');
    for (size_t comma = 0;
         indent.size() + text.size() > kLineWidth &&
         (comma = text.rfind(", ", kLineWidth - std::min(indent.size(), kLineWidth))) !=
             std::string::npos;) {
      text_ += indent + text.substr(0, comma + 1) + "\n";
      text.erase(0, comma + 2);
      indent.resize((2 * depth_) + 4, ' ');
    }
    text_ += indent + text + "\n";
  }

  void declare(int id, const Instruction& x) {
    if (!facts_[id].is_needed) {
      if (x.opcode == Opcode::Parameter) {
        line(fmt::format("(void){};", values_[id].text));
      }
    } else if (x.opcode == Opcode::Constant) {
      const std::string literal = c_literal(x);
      values_[id] = {literal, literal[0] == '-'};
    } else if (x.opcode == Opcode::Data) {
      values_[id] = {"(char*)kiln_data"};
    } else if (x.opcode == Opcode::Variable) {
      line(fmt::format("{} {} = 0;", c_type(x.type), name(id, "s")));
    } else if (x.opcode == Opcode::Stack) {
      line(fmt::format("char {}[{}];", name(id, "tile"), std::max<int64_t>(x.immediate, 1)));
    }
  }

  void give_name(int id, const Expression& value) {
    const std::string text = value.text;
    line(fmt::format(
        fmt::runtime(at(id).type.is_pointer ? "{} const {} = {};" : "const {} {} = {};"),
        held_type(id), name(id, at(id).type.is_pointer ? "p" : "v"), text));
  }

  /// An operand's text, which from then on no longer waits.
  Expression take(int id) {
    std::erase(waiting_, id);
    return values_[id];
  }

  /// For a compared value, whose name hides its origin from warnings about limited ranges.
  Expression take_named(int id) {
    if (std::erase(waiting_, id) > 0) {
      give_name(id, values_[id]);
    }
    return values_[id];
  }

  /// What still waits is named first, since the statement may change what it reads.
  void statement(const std::string& text) {
    name_waiting();
    line(text);
  }

  void name_waiting() {
    for (const int id : waiting_) {
      give_name(id, values_[id]);
    }
    waiting_.clear();
  }

  void print_block(const loops::Block& block) {
    for (const int id : block) {
      if (facts_[id].is_needed) {
        print_instruction(id, at(id));
      }
    }
  }

  void print_nested(const loops::Block& block) {
    ++depth_;
    print_block(block);
    --depth_;
  }

  void print_instruction(int id, const Instruction& x) {
    switch (x.opcode) {
      case Opcode::Assign:
        return statement(
            fmt::format("{} = {};", values_[x.operands[0]].text, take_assigned(x).text));
      case Opcode::Store:
        return statement(call(helpers_.operation(x.opcode, at(x.operands[1]).type), x).text + ";");
      case Opcode::Return:
        return statement(fmt::format("return {};", take(x.operands[0]).text));
      case Opcode::Loop:
        return print_loop(id, x);
      case Opcode::While:
        return print_while(x);
      case Opcode::If:
        return print_if(x);
      case Opcode::Call:
      case Opcode::External:
        return print_call(id, x);
      default:
        values_[id] = expression(id, x);
        if (facts_[id].uses == 1 && values_[id].text.size() <= kLongestInlined) {
          waiting_.push_back(id);
        } else {
          give_name(id, values_[id]);
        }
    }
  }

  /// Compilers warn about `s = s`.
  Expression take_assigned(const Instruction& assign) {
    const int value = assign.operands[1];
    return at(value).opcode == Opcode::Read ? take_named(value) : take(value);
  }

  void print_loop(int id, const Instruction& loop) {
    const std::string begin = take(loop.operands[0]).text;
    const std::string end = take_named(loop.operands[1]).text;
    statement(fmt::format("for ({0} {1} = {2}; {1} < {3}; {1} += {4}) {{", held_type(id),
                          name(id, "i"), begin, end, loop.immediate));
    print_nested(loop.blocks[0]);
    line("}");
  }

  void print_while(const Instruction& loop) {
    statement("for (;;) {");
    ++depth_;
    print_block(loop.blocks[0]);
    statement(fmt::format("if (!{}) {{", take(loop.operands[0]).bracketed()));
    line("  break;");
    line("}");
    print_block(loop.blocks[1]);
    --depth_;
    line("}");
  }

  void print_if(const Instruction& choice) {
    statement(fmt::format("if ({}) {{", take(choice.operands[0]).text));
    print_nested(choice.blocks[0]);
    if (!choice.blocks[1].empty()) {
      line("} else {");
      print_nested(choice.blocks[1]);
    }
    line("}");
  }

  void print_call(int id, const Instruction& x) {
    const bool is_own = x.opcode == Opcode::Call;
    const Expression result = call(is_own ? module_.functions[x.immediate].name : x.symbol, x);
    name_waiting();
    if (facts_[id].uses == 0) {
      line("(void)" + result.text + ";");
    } else {
      give_name(id, {(x.type.is_pointer ? "(char*)" : "") + result.text});
    }
  }

  Expression call(const std::string& function, const Instruction& x) {
    std::string arguments;
    for (const int operand : x.operands) {
      arguments += (arguments.empty() ? "" : ", ") + take(operand).text;
    }
    return {fmt::format("{}({})", function, arguments)};
  }

  Expression cast(int id, int operand) {
    Expression value = take(operand);
    if (held_type(id) == held_type(operand)) {
      return value;
    }
    return {fmt::format("({}){}", held_type(id), value.bracketed())};
  }

  Expression expression(int id, const Instruction& x) {
    const int first = x.operands.at(0);
    const DType from = at(first).type.dtype;
    switch (x.opcode) {
      case Opcode::Read:
        return cast(id, first);
      case Opcode::Convert:
        return is_float(from) && !is_float(x.type.dtype)
                   ? call(helpers_.float_to_integer(from, x.type.dtype), x)
                   : cast(id, first);
      case Opcode::Bitcast:
        return call(helpers_.bitcast(from, x.type.dtype), x);
      case Opcode::Load:
        return call(helpers_.operation(x.opcode, x.type), x);
      case Opcode::Select: {
        const std::string condition = take(first).bracketed();
        const std::string if_true = cast(id, x.operands[1]).bracketed();
        return {
            fmt::format("{} ? {} : {}", condition, if_true, cast(id, x.operands[2]).bracketed()),
            true};
      }
      case Opcode::MultiplyAdd:
        return {fmt::format("{} * {} + {}", take(first).bracketed(),
                            take(x.operands[1]).bracketed(), take(x.operands[2]).bracketed()),
                true};
      default:
        return arithmetic(id, x);
    }
  }

  Expression arithmetic(int id, const Instruction& x) {
    const int a = x.operands.front();
    const int b = x.operands.back();
    const loops::Type type = at(a).type;
    const bool are_int32 = is_int32(a) && is_int32(b);
    if (x.type.dtype == DType::Bool && operator_of(x.opcode) != nullptr && are_int32 && a != b) {
      const std::string left = take_named(a).text;
      return {fmt::format("{} {} {}", left, operator_of(x.opcode), take_named(b).text), true};
    }
    const bool is_plain = is_float(type.dtype) ? x.opcode != Opcode::Mul
                                               : are_int32 && is_int32(id) && facts_[id].is_exact;
    if (operator_of(x.opcode) != nullptr && (is_plain || x.opcode == Opcode::Offset)) {
      return {
          fmt::format("{} {} {}", take(a).bracketed(), operator_of(x.opcode), take(b).bracketed()),
          true};
    }
    if (is_float(type.dtype) && math_function_of(x.opcode) != nullptr) {
      return call(math_function_of(x.opcode) + std::string(type.dtype == DType::Float32 ? "f" : ""),
                  x);
    }
    return call(helpers_.operation(x.opcode, is_narrowed(id) ? loops::kStatus : type), x);
  }

  const loops::Module& module_;
  const loops::Function& function_;
  const std::vector<loops::Fact>& facts_;
  Helpers& helpers_;

  std::vector<Expression> values_;
  /// Values of one use that have no name yet, in the hope of becoming part of that use.
  std::vector<int> waiting_;
  std::string text_;
  int depth_ = 0;
  int next_name_ = 0;
};

}  // namespace

std::string print_c(const loops::Module& module) {
  loops::Module scalar;
  for (const loops::Function& function : module.functions) {
    scalar.functions.push_back(scalarize(function));
  }
  scalar.functions.back().name = "kiln_entry";
  const loops::ModuleFacts facts = find_facts(scalar);
  Helpers helpers;
  std::string functions;
  for (size_t i = 0; i < scalar.functions.size(); ++i) {
    functions += FunctionPrinter(scalar, scalar.functions[i], facts[i], helpers).print();
  }
  return helpers.definitions() + functions;
}

}  // namespace kiln::emit

#include "graph/printer.h"

#include <array>
#include <unordered_map>

#include "support/error.h"
#include "support/integers.h"
#include "support/strings.h"

namespace kiln {
namespace {

constexpr std::array kOpNames = {
    "parameter",    "constant",     "dim_values",    "read_dims",   "iota",
    "unary",        "binary",       "compare",       "select",      "cast",
    "lookup",       "bitcast",      "reshape",       "transpose",   "broadcast",
    "slice",        "update_slice", "pad",           "concat",      "gather",
    "scatter",      "matmul",       "narrow_matmul", "conv",        "conv_transpose",
    "pool",         "reduce",       "arg_reduce",    "scan",        "softmax",
    "layer_norm",   "top_k",        "non_zero",      "first_equal", "resize",
    "runtime_call", "if",           "while",         "read_state",  "write_state",
    "assert"};
static_assert(kOpNames.size() == std::variant_size_v<AnyOp>);

constexpr std::array kUnaryNames = {"abs",        "neg",        "not",   "count_leading_zeros",
                                    "count_ones", "floor",      "ceil",  "trunc",
                                    "round_even", "round_away", "sqrt",  "rsqrt",
                                    "exp",        "expm1",      "log",   "log1p",
                                    "tanh",       "sigmoid",    "erf",   "erfc",
                                    "sin",        "cos",        "tan",   "asin",
                                    "acos",       "atan",       "atanh", "sinh",
                                    "cosh",       "asinh",      "acosh", "lgamma"};
static_assert(kUnaryNames.size() == static_cast<size_t>(UnaryKind::Lgamma) + 1);

constexpr std::array kBinaryNames = {"add",
                                     "sub",
                                     "mul",
                                     "div",
                                     "floor_div",
                                     "rem",
                                     "floor_mod",
                                     "pow",
                                     "min",
                                     "max",
                                     "atan2",
                                     "and",
                                     "or",
                                     "xor",
                                     "shift_left",
                                     "shift_right",
                                     "rounding_mul_high",
                                     "rounding_shift_right"};
static_assert(kBinaryNames.size() == static_cast<size_t>(BinaryKind::RoundingShiftRight) + 1);

constexpr std::array kCompareNames = {"equal", "not_equal", "less", "less_equal"};
constexpr std::array kCombinerNames = {"sum", "product", "min", "max", "mean", "replace"};
constexpr std::array kPadModeNames = {"constant", "reflect", "symmetric"};

std::string text(Combiner combiner) {
  return kCombinerNames.at(static_cast<size_t>(combiner));
}

std::string text(const std::vector<int>& axes) {
  return list_string(std::vector<int64_t>(axes.begin(), axes.end()));
}

std::string text(const Window& window) {
  std::string result;
  for (const WindowAxis& axis : window) {
    result +=
        fmt::format("{}(size={} stride={} dilation={} pad={})", result.empty() ? "" : " ",
                    axis.size, axis.stride, axis.dilation, shape_string({axis.before, axis.after}));
  }
  return result;
}

std::string flag(bool is_set, const char* name) {
  return is_set ? std::string(" ") + name : "";
}

/// What the op's name and result types do not already tell.
struct Attributes {
  template <typename Other>
  std::string operator()(const Other& /*op*/) const {
    return "";
  }
  std::string operator()(const op::Constant& op) const {
    constexpr int64_t kShown = 8;
    std::string result;
    for (int64_t i = 0; i < op.value.size() && op.value.size() <= kShown; ++i) {
      result += op.value.dtype() == DType::String ? " " + quoted(op.value.string_at(i))
                                                  : fmt::format(" {:g}", op.value.double_at(i));
    }
    return result;
  }
  std::string operator()(const op::DimValues& op) const { return " " + shape_string(op.dims); }
  std::string operator()(const op::Transpose& op) const { return " " + text(op.permutation); }
  std::string operator()(const op::Slice& op) const {
    return fmt::format(" starts={} strides={}", shape_string(op.starts), list_string(op.strides));
  }
  std::string operator()(const op::UpdateSlice& op) const {
    return " starts=" + shape_string(op.starts);
  }
  std::string operator()(const op::Pad& op) const {
    return fmt::format(" {} before={} after={}", kPadModeNames.at(static_cast<size_t>(op.mode)),
                       shape_string(op.before), shape_string(op.after));
  }
  std::string operator()(const op::TopK& op) const {
    return op.skipped == 0 ? "" : " skipped=" + op.skipped.to_string();
  }
  std::string operator()(const op::Concat& op) const { return fmt::format(" axis={}", op.axis); }
  std::string operator()(const op::Gather& op) const {
    return fmt::format(" axis={} batch_axes={}", op.axis, op.batch_axes);
  }
  std::string operator()(const op::Scatter& op) const { return " " + text(op.combiner); }
  std::string operator()(const op::MatMul& op) const {
    return flag(op.transpose_a, "transpose_a") + flag(op.transpose_b, "transpose_b");
  }
  std::string operator()(const op::NarrowMatMul& op) const {
    return fmt::format(" bits={}", op.bits);
  }
  std::string operator()(const op::Conv& op) const {
    return fmt::format(" {} groups={}", text(op.window), op.groups);
  }
  std::string operator()(const op::ConvTranspose& op) const { return " " + text(op.window); }
  std::string operator()(const op::Pool& op) const {
    return fmt::format(" {} {}", text(op.combiner), text(op.window));
  }
  std::string operator()(const op::Reduce& op) const {
    return fmt::format(" {} axes={}", text(op.combiner), text(op.axes));
  }
  std::string operator()(const op::ArgReduce& op) const {
    return fmt::format(" {} axis={}", text(op.combiner), op.axis);
  }
  std::string operator()(const op::Scan& op) const {
    return fmt::format(" {} axis={}", text(op.combiner), op.axis) +
           flag(op.exclusive, "exclusive") + flag(op.reverse, "reverse");
  }
  std::string operator()(const op::Softmax& op) const { return flag(op.logarithm, "logarithm"); }
  std::string operator()(const op::LayerNorm& op) const {
    return fmt::format(" epsilon={:g}", op.epsilon);
  }
  std::string operator()(const op::Resize& op) const {
    return (op.kind == ResizeKind::Nearest ? " nearest" : " bilinear") +
           flag(op.align_corners, "align_corners") + flag(op.half_pixel, "half_pixel");
  }
  std::string operator()(const op::RuntimeCall& op) const {
    return (op.settings.empty() ? "" : " " + list_string(op.settings)) +
           flag(op.measures, "measures") + (op.table < 0 ? "" : fmt::format(" table={}", op.table));
  }
  std::string operator()(const op::ReadState& op) const { return fmt::format(" {}", op.state); }
  std::string operator()(const op::WriteState& op) const { return fmt::format(" {}", op.state); }
  std::string operator()(const op::Assert& op) const { return " '" + op.message + "'"; }
};

class Printer {
 public:
  std::string print(const Graph& graph) {
    for (size_t i = 0; i < graph.states.size(); ++i) {
      text_ += fmt::format("state {} : {}  # {}\n", i, graph.states[i].initial.type_string(),
                           graph.states[i].name);
    }
    print_nodes(graph.body, "");
    for (size_t i = 0; i < graph.output_names.size(); ++i) {
      text_ +=
          fmt::format("output {}  # {}\n", list({graph.body.results.at(i)}), graph.output_names[i]);
    }
    return text_;
  }

 private:
  std::string list(const Values& values) {
    std::string result;
    for (const Value value : values) {
      const size_t number = numbers_.try_emplace(value, numbers_.size()).first->second;
      result += fmt::format("{}%{}", result.empty() ? "" : ", ", number);
    }
    return result;
  }

  void print_nodes(const Region& region, const std::string& indent) {
    for (const auto& parameter : region.parameters) {
      print_node(*parameter, indent);
    }
    for (const auto& node : region.nodes) {
      print_node(*node, indent);
    }
  }

  void print_node(const Node& node, const std::string& indent) {
    text_ += indent + (node.types.empty() ? "" : list(node.results()) + " = ") + op_name(node.op);
    text_ += node.inputs.empty() ? "" : "(" + list(node.inputs) + ")";
    text_ += std::visit(Attributes{}, node.op);
    text_ += node.symbols.empty() ? "" : " defines=" + shape_string(node.symbols);
    for (size_t i = 0; i < node.types.size(); ++i) {
      text_ += (i == 0 ? " : " : ", ") + node.types[i].to_string();
    }
    text_ += node.name.empty() ? "\n" : "  # " + node.name + "\n";
    for (const Region& region : node.regions) {
      text_ += indent + "{\n";
      print_nodes(region, indent + "  ");
      text_ += fmt::format("{0}  yield {1}\n{0}}}\n", indent, list(region.results));
    }
  }

  std::string text_;
  std::unordered_map<Value, size_t, ValueHash> numbers_;
};

}  // namespace

std::string op_name(const Op& op) {
  if (const auto* unary = std::get_if<op::Unary>(&op)) {
    return kUnaryNames.at(static_cast<size_t>(unary->kind));
  }
  if (const auto* binary = std::get_if<op::Binary>(&op)) {
    return kBinaryNames.at(static_cast<size_t>(binary->kind));
  }
  if (const auto* compare = std::get_if<op::Compare>(&op)) {
    return kCompareNames.at(static_cast<size_t>(compare->kind));
  }
  if (const auto* call = std::get_if<op::RuntimeCall>(&op)) {
    return std::string(name_of(call->routine));
  }
  return kOpNames.at(op.index());
}

std::string to_string(const Graph& graph) {
  return Printer().print(graph);
}

}  // namespace kiln

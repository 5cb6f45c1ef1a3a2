#include <array>

#include "graph/printer.h"
#include "plan/ir/plan.h"
#include "support/error.h"

namespace kiln::plan {
namespace {

constexpr std::array kAlgorithmNames = {
    "map",       "reduce",   "window", "contraction", "winograd",   "staged",
    "attention", "narrow",   "dots",   "softmax",     "layer_norm", "scan",
    "scatter",   "non_zero", "top_k",  "first_equal", "fill"};
constexpr std::array kBufferNames = {"temporary", "growing", "private", "state",
                                     "weights",   "input",   "output"};

std::string text(const View& view) {
  return fmt::format("@{}{}:{}{}{}", view.buffer,
                     view.offset == 0 ? "" : "+" + view.offset.to_string(), name_of(view.dtype),
                     shape_string(view.shape),
                     view.is_dense() ? "" : "*" + shape_string(view.strides));
}

std::string text(const std::vector<View>& views) {
  std::string result;
  for (const View& view : views) {
    result += " " + text(view);
  }
  return result;
}

std::string text(const Expression& expression) {
  std::string result;
  for (const Expression::Term& term : expression.terms) {
    if (term.kind >= Expression::Term::Kind::Apply) {
      result += " " + op_name(term.node->op);
    }
  }
  return result + text(expression.loads);
}

class Printer {
 public:
  std::string result;

  void operator()(const Kernel& kernel) {
    const Tiling& tiling = kernel.tiling;
    std::string choices = kernel.is_parallel ? " parallel" : "";
    if (kernel.algorithm >= Algorithm::Window && kernel.algorithm <= Algorithm::Narrow) {
      choices += fmt::format(" tile={}x{} block={}{}{}", tiling.rows, tiling.vectors, tiling.block,
                             tiling.by_lines ? " lines" : "",
                             tiling.prefetching_tiles > 0 ? " prefetch" : "");
      choices += tiling.is_paired ? " paired" : "";
      choices += tiling.skips_zeros ? " sparse" : "";
    }
    line(fmt::format("{}{}{}{} |{} ->{}  # {}", name_of(kernel), choices, text(kernel.inputs),
                     text(kernel.prologue), text(kernel.epilogue), text(kernel.outputs),
                     kernel.name));
  }
  void operator()(const Reserve& step) {
    line(fmt::format("{} @{} {}", step.keeps_content ? "extend" : "reserve", step.buffer,
                     step.bytes.to_string()));
  }
  void operator()(const ReadDims& step) {
    line(shape_string(step.symbols) + " = " + text(step.source));
  }
  void operator()(const WriteDims& step) {
    line(text(step.destination) + " = " + shape_string(step.dims));
  }
  void operator()(const AssignDims& step) {
    line(shape_string(step.symbols) + " = " + shape_string(step.values));
  }
  void operator()(const Check& step) { line("check " + text(step.condition) + " " + step.message); }
  void operator()(const Branch& step) {
    nest("if " + text(step.condition), step.if_true);
    nest("else", step.if_false);
  }
  void operator()(const Repeat& step) {
    nest("repeat", step.test);
    nest("while " + text(step.condition), step.body);
  }

  void operator()(const Sweep& step) {
    nest(fmt::format("for {} below {}", step.index.to_string(), step.count.to_string()), step.body);
  }

  void operator()(const Share& step) {
    nest(fmt::format("share {} as {} to {}", step.total.to_string(), step.begin.to_string(),
                     step.end.to_string()),
         step.body);
  }

  void nest(const std::string& head, const Steps& steps) {
    line(head);
    ++depth_;
    for (const Step& step : steps) {
      std::visit(*this, step.action);
    }
    --depth_;
  }

 private:
  void line(const std::string& content) { result += std::string(2 * depth_, ' ') + content + "\n"; }

  size_t depth_ = 0;
};

}  // namespace

std::string name_of(const Kernel& kernel) {
  if (kernel.algorithm == Algorithm::Winograd) {
    return fmt::format("winograd{}", kernel.tiling.edge);
  }
  if (kernel.algorithm == Algorithm::Staged) {
    const bool is_rounded = is_float(kernel.inputs[0].dtype) && kernel.tiling.parts == 1;
    return fmt::format("{}{}{}", op_name(kernel.anchor->op), is_rounded ? "_bfloat16" : "",
                       kernel.tiling.multiply.tile > 1 ? "_tiles" : "");
  }
  if (kernel.algorithm == Algorithm::Routine) {
    return std::string(name_of(kernel.routine));
  }
  if (kernel.algorithm == Algorithm::Dots) {
    return "matmul_transposed";
  }
  if (kernel.algorithm == Algorithm::Window) {
    return kernel.anchor->is<op::Pool>() ? "pool" : "depthwise";
  }
  if (kernel.anchor != nullptr && kernel.algorithm != Algorithm::Attention) {
    return op_name(kernel.anchor->op);
  }
  if (kernel.algorithm == Algorithm::Map && kernel.epilogue.terms.size() == 1) {
    return kernel.may_be_in_place ? "copy_if_apart" : "copy";
  }
  return kAlgorithmNames.at(static_cast<size_t>(kernel.algorithm));
}

std::string to_string(const Plan& plan) {
  Printer printer;
  printer.nest(fmt::format("plan arena={} weights={} slots={}", plan.arena_bytes, plan.weight_bytes,
                           plan.slot_count),
               plan.steps);
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const Buffer& buffer = plan.buffers[i];
    if (buffer.place >= 0) {
      printer.result += fmt::format("@{} {} at {}, {} bytes\n", i,
                                    kBufferNames.at(static_cast<size_t>(buffer.kind)), buffer.place,
                                    buffer.bytes.to_string());
    }
  }
  return printer.result;
}

}  // namespace kiln::plan

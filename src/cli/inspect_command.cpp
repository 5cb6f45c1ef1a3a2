#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "cli/reports.h"
#include "cli/text.h"
#include "front/front.h"

namespace kiln::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::optional<int64_t> count_for_one_example(const Arguments& arguments, const ModelInfo& info) {
  Options options = read_options(arguments);
  options.dump_ir.clear();
  bool has_batch = false;
  for (const TensorInfo& input : info.inputs) {
    if (!input.shape || input.shape->empty() || input.shape->front() >= 0) {
      continue;
    }
    has_batch = true;
    std::vector<Dimension> shape;
    for (const int64_t size : *input.shape) {
      shape.push_back({.size = shape.empty() ? 1 : size});
    }
    options.shapes[input.name] = std::move(shape);
  }
  try {
    return has_batch ? Model(arguments.model, options).analyze().multiply_adds : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // The first dimension is no batch, and cannot be 1.
  }
}

Inspection inspect(const Model& model, const Arguments& arguments) {
  const Progress progress("Importing");
  Inspection inspection{.info = model.info()};
  try {
    const Analysis& analysis = inspection.analysis.emplace(model.analyze());
    inspection.info.outputs = analysis.outputs;
  } catch (const Error& error) {
    inspection.problem = error.what();
  }
  if (inspection.analysis && !inspection.analysis->multiply_adds) {
    inspection.multiply_adds_per_example = count_for_one_example(arguments, model.info());
  }
  if (arguments.nodes) {
    inspection.nodes = list_nodes(model);
  }
  return inspection;
}

std::string describe(const std::optional<Quantization>& quantization) {
  if (!quantization || quantization->scales.empty()) {
    return "";
  }
  if (quantization->per_axis()) {
    return fmt::format("quantised along axis {}", quantization->axis);
  }
  return fmt::format("scale {}, zero point {}", quantization->scales[0],
                     quantization->zero_points[0]);
}

void print_tensors(const char* title, const std::vector<TensorInfo>& tensors,
                   const std::vector<std::string>& optional = {}) {
  Rows rows;
  for (const TensorInfo& tensor : tensors) {
    const bool is_optional = std::ranges::count(optional, tensor.name) > 0;
    rows.push_back({tensor.name, tensor.type_string(),
                    is_optional ? "has a default" : describe(tensor.quantization)});
  }
  fmt::print("\n{}:{}\n", title, rows.empty() ? " none" : "");
  print_table(rows, "<<<");
}

void print_overview(const Inspection& inspection) {
  const ModelInfo& info = inspection.info;
  Rows rows = {{"Format:", info.format}};
  for (const std::string& signature : info.signatures) {
    const bool marked = info.signatures.size() > 1 && signature == info.signature;
    rows.push_back({rows.size() == 1 ? "Signatures:" : "", signature + (marked ? " (shown)" : "")});
  }
  if (const auto& analysis = inspection.analysis) {
    std::string work = "known only at run time";
    if (analysis->multiply_adds) {
      work = std::to_string(*analysis->multiply_adds);
    } else if (inspection.multiply_adds_per_example) {
      work = fmt::format("{} for a batch of 1", *inspection.multiply_adds_per_example);
    }
    rows.push_back({"Parameters:", std::to_string(analysis->parameters)});
    rows.push_back({"Multiply-adds:", work});
    rows.push_back({"Keeps state:", analysis->has_state ? "yes" : "no"});
  }
  print_table(rows, "<<", "");
}

/// The name comes last, since it may be very long.
void print_nodes(const std::vector<NodeInfo>& nodes) {
  Rows rows;
  for (const NodeInfo& node : nodes) {
    const std::string place = node.function.empty() ? "" : fmt::format("  (in {})", node.function);
    for (const TensorInfo& tensor : node.outputs) {
      rows.push_back({node.op, tensor.dtype ? tensor.type_string() : "-", tensor.name + place});
    }
    if (node.outputs.empty()) {
      rows.push_back({node.op, "-", node.name + place});
    }
  }
  fmt::print("\nNodes:\n");
  print_table(rows, "<<<");
}

void print_inspection(const Inspection& inspection) {
  print_overview(inspection);
  print_tensors("Inputs", inspection.info.inputs, inspection.optional_inputs);
  print_tensors("Outputs", inspection.info.outputs);
  Rows rows;
  for (const OpInfo& op : inspection.info.ops) {
    rows.push_back({op.name, std::to_string(op.nodes.size()), op.supported ? "" : "unsupported"});
  }
  fmt::print("\nOps:\n");
  print_table(rows, "<><");
  if (inspection.nodes) {
    print_nodes(*inspection.nodes);
  }
  if (!inspection.analysis) {
    fmt::print("\nIt cannot be compiled with these options: {}\n", inspection.problem);
  }
}

void show_signature(Model model, const Arguments& arguments) {
  const std::vector<std::string> optional = optional_inputs(model);
  if (!optional.empty()) {
    Options options = read_options(arguments);
    options.inputs = optional;
    model = open_model(arguments, options);
  }
  Inspection inspection = inspect(model, arguments);
  inspection.optional_inputs = optional;
  if (!arguments.options.dump_ir.empty() && inspection.analysis) {
    with_progress("Compiling", [&] { dump_stages(model); });
  }
  if (const std::string& wanted = arguments.destination; !wanted.empty()) {
    const std::string written = with_progress("Drawing", [&] { return draw(model, wanted); });
    if (written != wanted) {
      print_note(
          fmt::format("wrote '{0}' instead, since Graphviz's dot is not installed\n"
                      "hint: install graphviz, and run dot -Tsvg {0} -o {1}",
                      written, wanted));
    }
  }
  if (arguments.json) {
    fmt::print("{}\n", to_json(inspection));
  } else {
    print_inspection(inspection);
  }
}

}  // namespace

int inspect_command(const Arguments& arguments) {
  const Model model = open_model(arguments, read_options(arguments));
  std::vector<std::string> keys = model.info().signatures;
  if (!arguments.options.signature.empty() || keys.size() < 2 ||
      model.info().signature == "serving_default") {
    show_signature(model, arguments);
    return kSuccess;
  }
  // JSON, a picture and a dump each describe one.
  if (arguments.json || !arguments.destination.empty() || !arguments.options.dump_ir.empty()) {
    keys = {model.info().signature};
  }
  for (const std::string& key : keys) {
    Arguments for_one = arguments;
    for_one.options.signature = key;
    fmt::print("{}", key == keys.front() ? "" : "\n\n");
    show_signature(model.for_signature(key), for_one);
  }
  return kSuccess;
}

}  // namespace kiln::cli

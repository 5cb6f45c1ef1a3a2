#include "tools/inspect/source_nodes.h"

#include "kiln/inspect.h"
#include "model/analyze.h"

namespace kiln {

std::vector<TracedNode> trace_nodes(const LoadedModel& model) {
  // Going on after failures could change how a sound model is imported, so it comes second.
  for (const bool keeps_going : {false, true}) {
    Trace trace(keeps_going);
    ImportOptions request = model.main_cut()->request;
    request.trace = &trace;
    try {
      model.source().import(request);
    } catch (const Error&) {
      if (!keeps_going) {
        continue;
      }
    }
    return trace.nodes();
  }
  return {};
}

std::string function_of(const std::string& scope) {
  return scope.substr(scope.rfind('\n') + 1);
}

std::vector<std::string> optional_inputs(const Model& model) {
  Selection selection = loaded(model).main_cut()->request.selection;
  selection.feeds_optional_inputs = true;
  const std::vector<std::string> required = names_of(model.info().inputs);
  std::vector<std::string> names;
  for (const DeclaredTensor& input : loaded(model).source().summarize(selection).inputs) {
    if (!find_tensor(required, input.name) && !find_tensor(selection.fed, input.name)) {
      names.push_back(input.name);
    }
  }
  return names;
}

std::vector<NodeInfo> list_nodes(const Model& model) {
  std::vector<NodeInfo> nodes;
  for (const TensorInfo& input : model.info().inputs) {
    nodes.push_back({.name = input.name, .op = "input", .outputs = {input}});
  }
  for (const TracedNode& traced : trace_nodes(loaded(model))) {
    NodeInfo& node = nodes.emplace_back(traced.name, traced.op, function_of(traced.scope));
    for (const TracedTensor& tensor : traced.outputs) {
      node.outputs.push_back(tensor.type ? describe_tensor(tensor.name, *tensor.type)
                                         : TensorInfo{tensor.name});
    }
  }
  return nodes;
}

}  // namespace kiln

#include "import/tflite/flow/pruning.h"

#include <algorithm>

#include "import/common/interface.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

bool may_assign(const Model& model, const Operator& candidate) {
  return candidate.op == "ASSIGN_VARIABLE" || candidate.op == "CALL_ONCE" ||
         candidate.op == "HASHTABLE_IMPORT" ||
         (model.assigns_variables && !candidate.options.subgraphs.empty());
}

}  // namespace

Part prune(const Model& model, int32_t subgraph, std::vector<int32_t> inputs,
           std::vector<int32_t> outputs) {
  const Subgraph& source = model.subgraphs[subgraph];
  std::vector<bool> is_input(source.tensors.size());
  std::vector<bool> is_needed(source.tensors.size());
  for (const int32_t tensor : inputs) {
    is_input[tensor] = true;
  }
  for (const int32_t tensor : outputs) {
    is_needed[tensor] = true;
  }
  const auto is_missing = [&](int32_t tensor) {
    return tensor != kAbsent && is_needed[tensor] && !is_input[tensor];
  };
  // A recurrent layer writes the variable tensors among its inputs.
  const auto is_missing_variable = [&](int32_t tensor) {
    return is_missing(tensor) && source.tensors[tensor].is_variable;
  };

  Part part{.subgraph = subgraph, .inputs = std::move(inputs), .outputs = std::move(outputs)};
  for (auto position = static_cast<int32_t>(source.operators.size()); position-- > 0;) {
    const Operator& candidate = source.operators[position];
    if (!std::ranges::any_of(candidate.outputs, is_missing) &&
        !std::ranges::any_of(candidate.inputs, is_missing_variable) &&
        !may_assign(model, candidate)) {
      continue;
    }
    part.operators.push_back(position);
    for (const int32_t tensor : candidate.inputs) {
      if (tensor != kAbsent) {
        is_needed[tensor] = true;
      }
    }
  }
  std::ranges::reverse(part.operators);
  for (const int32_t tensor : part.inputs) {
    part.is_read.push_back(is_needed[tensor]);
  }
  return part;
}

Part prune_whole(const Model& model, int32_t subgraph) {
  const Subgraph& source = model.subgraphs[subgraph];
  return prune(model, subgraph, {source.inputs.begin(), source.inputs.end()},
               {source.outputs.begin(), source.outputs.end()});
}

std::string operator_name(const Subgraph& subgraph, int32_t position) {
  const std::span<const int32_t> outputs = subgraph.operators[position].outputs;
  if (!outputs.empty() && outputs[0] != kAbsent && !subgraph.tensors[outputs[0]].name.empty()) {
    return std::string(subgraph.tensors[outputs[0]].name);
  }
  return fmt::format("operator_{}", position);
}

std::vector<OpUse> count_ops(const Model& model, const Part& part) {
  OpCounter counter;
  std::vector<bool> is_seen(model.subgraphs.size());
  std::vector<Part> pending{part};
  while (!pending.empty()) {
    const Part current = std::move(pending.back());
    pending.pop_back();
    const Subgraph& subgraph = model.subgraphs[current.subgraph];
    for (const int32_t position : current.operators) {
      const Operator& counted = subgraph.operators[position];
      counter.add(std::string(counted.op), operator_name(subgraph, position),
                  find_op_row(counted) != nullptr);
      for (const int32_t callee : counted.options.subgraphs) {
        if (!is_seen[callee]) {
          is_seen[callee] = true;
          pending.push_back(prune_whole(model, callee));
        }
      }
    }
  }
  return counter.take();
}

}  // namespace kiln::tflite

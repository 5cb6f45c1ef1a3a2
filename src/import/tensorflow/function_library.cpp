#include "import/tensorflow/function_library.h"

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "import/common/inlining.h"
#include "import/common/interface.h"
#include "import/tensorflow/messages.h"
#include "import/tensorflow/op_table.h"
#include "import/tensorflow/structure_table.h"

namespace kiln::tf {
namespace {

bool is_while(std::string_view op) {
  return op == "While" || op == "StatelessWhile";
}

}  // namespace

const proto::FunctionDef& FunctionLibrary::definition(std::string_view name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) {
    fail("the model calls the function '{}', but does not define it", name);
  }
  return *found->second;
}

const NodeIndex& FunctionLibrary::index(std::string_view name) {
  const proto::FunctionDef& function = definition(name);
  return indices_.try_emplace(&function, function, functions_).first->second;
}

SourceTensor FunctionLibrary::result(std::string_view name, int position) {
  const proto::FunctionDef& function = definition(name);
  const auto& results = function.signature().output_arg();
  const std::string* reference =
      position < results.size() ? find_entry(function.ret(), results[position].name()) : nullptr;
  if (reference != nullptr) {
    if (const std::optional<SourceTensor> tensor = index(name).find_tensor(*reference)) {
      return *tensor;
    }
  }
  fail("the function '{}' does not compute its result {}", name, position);
}

const Dataflow& FunctionLibrary::dataflow(std::string_view name, const std::vector<int>& results) {
  const proto::FunctionDef& function = definition(name);
  if (const auto found = dataflows_.find({&function, results}); found != dataflows_.end()) {
    return found->second;
  }
  std::vector<SourceTensor> arguments(function.signature().input_arg_size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = {SourceTensor::kArgument, static_cast<int>(i)};
  }
  std::vector<SourceTensor> tensors;
  tensors.reserve(results.size());
  for (const int position : results) {
    tensors.push_back(result(name, position));
  }
  std::set<int> effects;  // In the file's order of nodes, as that of the map is arbitrary.
  for (const auto& entry : function.control_ret()) {
    const std::optional<int> node = index(name).find_node(entry.value());
    if (!node) {
      fail("the function '{}' has no node '{}'", name, entry.value());
    }
    effects.insert(*node);
  }
  return dataflows_[{&function, results}] =
             prune(index(name), arguments, tensors, std::vector(effects.begin(), effects.end()));
}

std::vector<int> FunctionLibrary::live_loop_values(const FlowNode& node) {
  const SourceNode source(*node.definition);
  std::set<int> live(node.used_outputs.begin(), node.used_outputs.end());
  const auto add_arguments = [&](const Dataflow& flow) {
    for (int i = 0; i < flow.argument_count; ++i) {
      if (flow.uses_argument(i)) {
        live.insert(i);
      }
    }
  };
  add_arguments(dataflow(source.function("cond"), {0}));
  std::vector<int> positions;
  do {
    positions.assign(live.begin(), live.end());
    add_arguments(dataflow(source.function("body"), positions));
  } while (positions.size() != live.size());
  return positions;
}

bool FunctionLibrary::passes_through(std::string_view name, int position, int depth) {
  constexpr int kDeepestLoop = 4;
  const NodeIndex& nodes = index(name);
  std::optional<SourceTensor> tensor = result(name, position);
  // An inner loop may hand the value on as well. The count of steps ends a cycle.
  for (int steps = 0; tensor && tensor->node != SourceTensor::kArgument; ++steps) {
    const SourceNode node(nodes[tensor->node]);
    const bool hands_on =
        node.op() == "Identity" ||
        (is_while(node.op()) && depth < kDeepestLoop && node.function("body") != name &&
         passes_through(node.function("body"), tensor->index, depth + 1));
    if (!hands_on || steps == nodes.size()) {
      return false;
    }
    tensor = nodes.input(tensor->node, tensor->index);
  }
  return tensor && tensor->index == position;
}

std::vector<const Dataflow*> FunctionLibrary::callees(const FlowNode& node) {
  const SourceNode source(*node.definition);
  if (is_while(node.op)) {
    return {&dataflow(source.function("cond"), {0}),
            &dataflow(source.function("body"), live_loop_values(node))};
  }
  if (has(node.op)) {
    return {&dataflow(node.op, node.used_outputs)};
  }
  std::vector<const Dataflow*> flows;
  if (find_structure_row(node.op) != nullptr) {
    std::vector<std::string> names = source.functions("branches");
    for (const std::string_view attribute : {"f", "then_branch", "else_branch"}) {
      if (source.has(attribute)) {
        names.push_back(source.function(attribute));
      }
    }
    for (const std::string& name : names) {
      flows.push_back(&dataflow(name, node.used_outputs));
    }
  }
  return flows;
}

std::vector<OpUse> FunctionLibrary::count_ops(const Dataflow& flow) {
  OpCounter counter;
  std::unordered_set<const void*> seen;
  std::vector<const Dataflow*> pending{&flow};
  for (size_t i = 0; i < pending.size(); ++i) {
    // In the file's order, roughly: pruning numbers nodes from the outputs backwards.
    for (auto node = pending[i]->nodes.rbegin(); node != pending[i]->nodes.rend(); ++node) {
      if (node->definition == nullptr) {
        continue;
      }
      if (!has(node->op) && seen.insert(node->definition).second) {
        counter.add(node->definition->op(), node->definition->name(),
                    find_structure_row(node->op) != nullptr || find_op_row(node->op) != nullptr);
      }
      for (const Dataflow* callee : callees(*node)) {
        if (seen.insert(callee).second) {
          pending.push_back(callee);
        }
      }
    }
  }
  return counter.take();
}

void FunctionLibrary::check_calls(const Dataflow& flow) {
  std::vector<const Dataflow*> flows{&flow};
  std::unordered_map<const Dataflow*, size_t> indices;
  std::vector<Callable> callables;
  while (callables.size() < flows.size()) {
    Callable callable;
    for (const FlowNode& node : flows[callables.size()]->nodes) {
      if (node.definition == nullptr) {
        continue;
      }
      ++callable.nodes;
      for (const Dataflow* callee : callees(node)) {
        const auto [entry, is_new] = indices.emplace(callee, flows.size());
        if (is_new) {
          flows.push_back(callee);
        }
        callable.callees.push_back(entry->second);
      }
    }
    callables.push_back(std::move(callable));
  }
  for (const auto& [key, body] : dataflows_) {
    if (const auto found = indices.find(&body); found != indices.end()) {
      callables[found->second].description =
          fmt::format("the function '{}'", key.first->signature().name());
    }
  }
  check_inlining(callables, 0);
}

}  // namespace kiln::tf

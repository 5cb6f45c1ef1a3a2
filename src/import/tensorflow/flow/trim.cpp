#include "import/tensorflow/flow/trim.h"

#include <algorithm>
#include <set>

namespace kiln::tf {
namespace {

bool is_idle(const FlowNode& node, const Effects& effects) {
  const bool steers = node.op.find("Switch") != std::string_view::npos ||
                      node.op.ends_with("Merge") || node.op.ends_with("Exit");
  return node.definition != nullptr && node.used_outputs.empty() && node.effect == Effect::None &&
         !steers && (!node.is_awaited || effects.only_orders(*node.definition));
}

}  // namespace

void trim(Dataflow& flow, const Effects& effects,
          FunctionRef<std::vector<int>(const FlowNode&)> ignored_inputs) {
  std::vector<int> readers_left(flow.nodes.size());
  for (const FlowNode& node : flow.nodes) {
    for (const Edge input : node.inputs) {
      ++readers_left[input.node];
    }
  }
  std::vector<int> ready;
  for (int node = 0; node < std::ssize(flow.nodes); ++node) {
    if (readers_left[node] == 0) {
      ready.push_back(node);
    }
  }
  std::vector<std::set<int>> needed(flow.nodes.size());
  while (!ready.empty()) {
    FlowNode& node = flow.nodes[ready.back()];
    node.used_outputs.assign(needed[ready.back()].begin(), needed[ready.back()].end());
    ready.pop_back();
    node.is_idle = is_idle(node, effects);
    if (node.definition != nullptr && !node.is_idle) {
      node.ignored_inputs = ignored_inputs(node);
    }
    for (int position = 0; position < std::ssize(node.inputs); ++position) {
      const Edge input = node.inputs[position];
      if (node.needs_input(position)) {
        needed[input.node].insert(input.index);
      }
      if (--readers_left[input.node] == 0) {
        ready.push_back(input.node);
      }
    }
  }
}

}  // namespace kiln::tf

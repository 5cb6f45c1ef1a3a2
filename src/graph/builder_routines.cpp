// The builder's calls of routines.

#include "graph/builder.h"

namespace kiln {

Values Builder::call(op::RuntimeCall call, Values inputs) {
  // Strings pass through a few ops on their way, each of which reads them as its first operand.
  constexpr int kMostSteps = 32;
  Value source = inputs.at(0);
  for (int step = 0; step < kMostSteps && !source.node->inputs.empty(); ++step) {
    const Node& node = *source.node;
    // A loop over a batch takes one element at a time.
    const Value whole = node.inputs[0];
    if (source.type().size() == 1 && whole.rank() > 0 && whole.type().size() == whole.dim(0) &&
        call.first_element == 0) {
      if (const auto* slice = node.as<op::Slice>()) {
        call.first_element = slice->starts[0];
      } else if (node.is<op::Gather>() && node.inputs[1].type().size() == 1) {
        call.first_element = to_dim(node.inputs[1]);
      }
    }
    source = whole;
  }
  for (const auto& input : graph_.body.parameters) {
    call.origin = input.get() == source.node ? input->name : call.origin;
  }
  return append(std::move(call), std::move(inputs));
}

}  // namespace kiln

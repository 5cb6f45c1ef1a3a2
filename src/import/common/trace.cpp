#include "import/common/trace.h"

#include <fmt/core.h>

namespace kiln {

std::string Trace::inner_scope(std::string_view outer, std::string_view caller,
                               std::string_view function) {
  return fmt::format("{}\n{}\n{}", outer, caller, function);
}

void Trace::start(const Graph& graph) {
  *this = Trace(keeps_going_);
  graph_ = &graph;
}

TracedTensor Trace::tensor(std::string name, Value value) {
  TracedTensor tensor{.name = std::move(name), .result = value.index};
  if (!value) {
    return tensor;
  }
  tensor.type = value.type();
  const auto& body = graph_->body.nodes;
  for (auto position = static_cast<int>(positions_.size()); position < std::ssize(body);
       ++position) {
    positions_.emplace(body[position].get(), position);
  }
  if (const auto found = positions_.find(value.node); found != positions_.end()) {
    tensor.position = found->second;
  }
  return tensor;
}

void Trace::add(int number, TracedNode node) {
  const auto [place, is_new] = places_.try_emplace({node.scope, number}, nodes_.size());
  (is_new ? nodes_.emplace_back() : nodes_[place->second]) = std::move(node);
}

}  // namespace kiln

#include "passes/rewriter.h"

#include <utility>

#include "passes/remove_dead_code.h"

namespace kiln {

bool Rewriter::apply(Graph& graph, Rule rule, Folder folder) {
  Rewriter rewriter(graph, rule, folder);
  rewriter.uses_.reserve(graph.body.nodes.size());
  rewriter.visible_.reserve(graph.body.nodes.size());
  rewriter.count_uses(graph.body);
  rewriter.rewrite(graph.body);
  if (rewriter.replaced_.empty()) {
    return false;
  }
  remove_dead_code(graph);
  return true;
}

int Rewriter::use_count(Value value) const {
  const auto found = uses_.find(value);
  return found != uses_.end() ? found->second : 0;
}

bool Rewriter::is_visible(Value value) const {
  return visible_.contains(value.node);
}

Value Rewriter::reshape(Value x, Shape shape) const {
  while (x.shape() != shape && x.node->is<op::Reshape>()) {
    x = x.node->inputs[0];
  }
  return x.shape() == shape ? x : builder_->append(op::Reshape{std::move(shape)}, {x})[0];
}

Value Rewriter::transpose(Value x, std::vector<int> permutation) const {
  if (const auto* earlier = x.node->as<op::Transpose>()) {
    for (int& axis : permutation) {
      axis = earlier->permutation[axis];
    }
    x = x.node->inputs[0];
  }
  return builder_->transpose(x, std::move(permutation));
}

Value Rewriter::with_rank(Value x, int rank) const {
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return reshape(x, std::move(shape));
}

void Rewriter::count_uses(const Region& region) {
  for (const auto& node : region.nodes) {
    for (const Value input : node->inputs) {
      ++uses_[input];
    }
    for (const Region& inner : node->regions) {
      count_uses(inner);
    }
  }
  for (const Value result : region.results) {
    ++uses_[result];
  }
}

void Rewriter::rewrite(Region& region) {
  Builder builder(graph_, region, folder_);
  Builder* const outer = std::exchange(builder_, &builder);
  for (auto& node : std::exchange(region.nodes, {})) {
    redirect(node->inputs);
    for (Region& inner : node->regions) {
      rewrite(inner);
    }
    if (node->regions.empty() && offer(*node, region)) {
      replaced_.push_back(std::move(node));
    } else {
      visible_.insert(node.get());
      region.nodes.push_back(std::move(node));
    }
  }
  redirect(region.results);
  if (outer != nullptr) {
    for (const auto& node : region.nodes) {
      visible_.erase(node.get());
    }
  }
  builder_ = outer;
}

bool Rewriter::offer(const Node& node, Region& region) {
  const size_t first_new = region.nodes.size();
  builder_->set_name(node.name);
  const std::optional<Values> results = rule_(*this, node);
  if (!results) {
    region.nodes.resize(first_new);
    return false;
  }
  expect(results->size() == node.types.size(), "a rule replaces every result");
  for (const Value old : node.results()) {
    const Value shaped = reshape((*results)[old.index], old.shape());
    const Value replacement = builder_->with_quantization(shaped, old.type().quantization);
    replacements_[old] = replacement;
    uses_[replacement] += use_count(old);
  }
  // Backwards, so that new nodes which nothing reads do not count as readers.
  for (size_t position = region.nodes.size(); position-- > first_new;) {
    const Node& added = *region.nodes[position];
    visible_.insert(&added);
    if (added.types.size() != 1 || use_count(added.result()) > 0) {
      for (const Value input : added.inputs) {
        ++uses_[input];
      }
    }
  }
  release_operands(node);
  return true;
}

void Rewriter::redirect(Values& values) const {
  for (Value& value : values) {
    if (const auto found = replacements_.find(value); found != replacements_.end()) {
      value = found->second;
    }
  }
}

void Rewriter::release_operands(const Node& node) {
  Values pending = node.inputs;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (--uses_[value] == 0 && value.node->types.size() == 1 && value.node->regions.empty()) {
      pending.insert(pending.end(), value.node->inputs.begin(), value.node->inputs.end());
    }
  }
}

bool rewrite_values(Graph& graph, FunctionRef<Value(Rewriter&, const Node&)> rule, Folder folder) {
  const auto for_one_result = [&](Rewriter& rewriter, const Node& node) -> std::optional<Values> {
    const Value result = node.types.size() == 1 ? rule(rewriter, node) : Value{};
    return result ? std::optional(Values{result}) : std::nullopt;
  };
  return Rewriter::apply(graph, for_one_result, folder);
}

}  // namespace kiln

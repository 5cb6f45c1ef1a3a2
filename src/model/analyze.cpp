#include "model/analyze.h"

#include <unordered_set>

#include "model/tensors.h"

namespace kiln {
namespace {

Dim multiply_adds(const Node& node) {
  if (const auto* matmul = node.as<op::MatMul>()) {
    return node.types[0].size() * node.inputs[0].dim(matmul->transpose_a ? -2 : -1);
  }
  if (node.is<op::NarrowMatMul>()) {
    return node.types[0].size() * node.inputs[0].dim(-1);
  }
  if (!node.is<op::Conv>() && !node.is<op::ConvTranspose>()) {
    return 0;
  }
  // The whole filter is applied once at each position of the output, or of a transposed input.
  const Shape& image = node.is<op::Conv>() ? node.types[0].shape : node.inputs[0].shape();
  return product(std::span(image).first(image.size() - 1)) * node.inputs[1].type().size();
}

std::optional<int64_t> count_multiply_adds(const Graph& graph) {
  Dim total = 0;
  bool known = true;
  for (const auto& node : graph.body.nodes) {
    const Dim count = multiply_adds(*node);
    known = known && count.is_constant();
    total = known ? total + count : total;
    for (const Region& region : node->regions) {
      for_each_node(region, [&](const Node& inner) { known = known && multiply_adds(inner) == 0; });
    }
  }
  return known ? std::optional(total.value()) : std::nullopt;
}

/// Counts only constants that are read, since folding leaves its operands behind. Narrow weights
/// count one by one, and without their scales.
int64_t count_parameters(const Graph& graph) {
  std::unordered_set<const std::byte*> narrow_data;
  int64_t total = 0;
  for_each_node(graph.body, [&](const Node& node) {
    const auto* narrow = node.as<op::NarrowMatMul>();
    for (size_t i = 1; narrow != nullptr && i < node.inputs.size(); ++i) {
      const bool is_new = narrow_data.insert(node.inputs[i].constant()->data()).second;
      total += is_new && i == 1 ? narrow->columns * node.inputs[0].dim(-1).value() : 0;
    }
  });
  std::unordered_set<const Node*> counted;
  for_each_node(graph.body, [&](const Node& node) {
    for (const Value input : node.inputs) {
      const Array* constant = input.constant();
      if (constant != nullptr && constant->rank() > 0 && !narrow_data.contains(constant->data()) &&
          counted.insert(input.node).second) {
        total += constant->size();
      }
    }
  });
  return total;
}

}  // namespace

TensorInfo describe_tensor(std::string name, const Type& type) {
  TensorInfo tensor{std::move(name), type.dtype, extents_of(type.shape)};
  if (type.quantization) {
    tensor.quantization = *type.quantization;
  }
  return tensor;
}

Analysis analyze_graph(const Graph& graph) {
  Analysis analysis{.parameters = count_parameters(graph),
                    .multiply_adds = count_multiply_adds(graph),
                    .has_state = !graph.states.empty()};
  for (size_t i = 0; i < graph.body.results.size(); ++i) {
    analysis.outputs.push_back(
        describe_tensor(graph.output_names[i], graph.body.results[i].type()));
  }
  return analysis;
}

}  // namespace kiln

#include "plan/legalize/flip_signs.h"

#include "plan/legalize/legalize_products.h"

namespace kiln::plan {

Value with_sign_flipped(Builder& b, Value x) {
  const DType other = x.dtype() == DType::Int8 ? DType::UInt8 : DType::Int8;
  return b.add(b.cast(x, other), b.integer(other, 0x80));
}

int64_t flip_offset(DType flipped) {
  return flipped == DType::UInt8 ? 128 : -128;
}

std::unordered_set<const Node*> find_flipped_results(const Graph& graph, const Options& options,
                                                     const SoleReaders& readers) {
  std::unordered_set<const Node*> wanted;
  std::unordered_set<const Node*> refused;
  const auto refuse = [&](std::span<const Value> values) {
    for (const Value value : values) {
      refused.insert(value.node);
    }
  };
  refuse(graph.body.results);
  for_each_node(graph.body, [&](const Node& node) {
    const auto reader = readers.find(&node);
    const bool is_product =
        (node.is<op::Conv>() || node.is<op::MatMul>() || node.is<op::NarrowMatMul>()) &&
        node.inputs[0].type().quantization;
    const bool is_widening = node.is<op::Cast>() && size_of(node.types[0].dtype) >= 4 &&
                             reader != readers.end() && reader->second != nullptr;
    refuse(std::span(node.inputs).subspan(is_product || is_widening ? 1 : 0));
    for (const Region& region : node.regions) {
      refuse(region.results);
    }
    const Multiply* byte_dot = is_product ? find_byte_dot(node, options) : nullptr;
    if (byte_dot == nullptr) {
      return;
    }
    const Value x = node.inputs[0];
    if (x.node->is<op::Bitcast>() && size_of(x.dtype()) == 1 && x.dtype() != byte_dot->types.left &&
        readers.at(x.node) == nullptr) {
      wanted.insert(x.node);
    }
  });
  std::erase_if(wanted, [&](const Node* node) { return refused.contains(node); });
  return wanted;
}

Value widen_flipped(Builder& b, Value flipped, DType dtype) {
  const Value offset = b.integer(DType::Int32, -flip_offset(flipped.dtype()));
  return b.cast(b.add(b.cast(flipped, DType::Int32), offset), dtype);
}

}  // namespace kiln::plan

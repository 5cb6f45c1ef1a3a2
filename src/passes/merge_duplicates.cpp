#include "passes/merge_duplicates.h"

#include <string_view>

#include "passes/rewriter.h"

namespace kiln {
namespace {

size_t hash_of(const Node& node) {
  size_t hash = node.op.index();
  const auto add = [&](size_t part) { hash = (hash * 0x9E3779B97F4A7C15ULL) + part; };
  for (const Value input : node.inputs) {
    add(ValueHash()(input));
  }
  for_each_dim(node, [&](const Dim& dim) { add(dim.hash()); });
  const Array* array = node.result().constant();
  if (array != nullptr && array->dtype() == DType::String) {
    for (int64_t i = 0; i < array->size(); ++i) {
      add(std::hash<std::string_view>()(array->string_at(i)));
    }
  } else if (array != nullptr) {
    const std::string_view bytes(reinterpret_cast<const char*>(array->data()), array->byte_size());
    add(std::hash<std::string_view>()(bytes));
  }
  return hash;
}

}  // namespace

bool merge_duplicates(Graph& graph) {
  std::unordered_multimap<size_t, const Node*> known;
  return Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<Values> {
    if (has_effects(node) || node.is<op::ReadState>() || !node.symbols.empty()) {
      return std::nullopt;
    }
    const size_t hash = hash_of(node);
    for (auto [entry, end] = known.equal_range(hash); entry != end;) {
      const Node& earlier = *entry->second;
      if (!rewriter.is_visible(earlier.result())) {
        entry = known.erase(entry);
      } else if (earlier.inputs == node.inputs && earlier.types == node.types &&
                 earlier.op == node.op) {
        return earlier.results();
      } else {
        ++entry;
      }
    }
    known.emplace(hash, &node);
    return std::nullopt;
  });
}

}  // namespace kiln

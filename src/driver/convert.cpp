#include "kiln/convert.h"

#include "driver/loaded_model.h"
#include "emit/tflite/write_tflite.h"
#include "passes/optimize.h"
#include "support/file.h"
#include "support/paths.h"

namespace kiln {
namespace {

/// TFLite cannot assert, and what only an assert reads must not stand in the way.
void remove_asserts(Region& region) {
  std::erase_if(region.nodes, [](const auto& node) { return node->template is<op::Assert>(); });
  for (const auto& node : region.nodes) {
    for (Region& inner : node->regions) {
      remove_asserts(inner);
    }
  }
}

SignatureGraph prepare(const Model& model) {
  Graph graph = import_without_values(loaded(model));
  remove_asserts(graph.body);
  optimize(graph);
  const std::string& key = model.info().signature;
  return {key.empty() ? "serving_default" : key, std::move(graph)};
}

}  // namespace

void convert(const Model& model, const std::string& path) {
  require_not_overwriting(path, loaded(model).path());
  std::vector<SignatureGraph> signatures;
  signatures.push_back(prepare(model));
  write_file(path, write_tflite(signatures));
}

}  // namespace kiln

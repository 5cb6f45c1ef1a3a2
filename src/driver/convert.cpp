#include "kiln/convert.h"

#include "driver/loaded_model.h"
#include "emit/tflite/write_tflite.h"
#include "passes/optimize.h"
#include "support/error.h"
#include "support/file.h"
#include "support/limits.h"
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

/// The model with every signature of its file, unless its options pick out a part.
std::shared_ptr<LoadedModel> with_all_signatures(LoadedModel& model) {
  Options options = model.options();
  const ModelInfo& info = model.main_cut()->info;
  if (info.signatures.size() < 2 || !options.signature.empty() || !options.inputs.empty() ||
      !options.outputs.empty()) {
    return model.shared_from_this();
  }
  options.signature = info.signature;
  options.more_signatures = info.signatures;
  const std::shared_ptr<const Source> source(model.shared_from_this(), &model.source());
  return std::make_shared<LoadedModel>(model.path(), source, std::move(options));
}

std::string to_tflite(LoadedModel& model) {
  const LimitScope limits(model.options().limits);
  std::vector<SignatureGraph> signatures = import_signatures(model);
  for (auto& [key, graph] : signatures) {
    remove_asserts(graph.body);
    optimize(graph);
    key = key.empty() ? "serving_default" : key;
  }
  return write_tflite(signatures);
}

}  // namespace

void convert(const Model& model, const std::string& path) {
  require_not_overwriting(path, loaded(model).path());
  const std::shared_ptr<LoadedModel> chosen = with_all_signatures(loaded(model));
  std::string content;
  try {
    content = to_tflite(*chosen);
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    if (chosen.get() == &loaded(model)) {
      throw;
    }
    fail("{}\nhint: convert only some signatures, as with --signature {}", error.what(),
         model.info().signature);
  }
  write_file(path, content);
}

}  // namespace kiln

#include "front/access.h"

#include <algorithm>

#include "graph/builder.h"
#include "model/loaded_model.h"
#include "model/tensors.h"
#include "support/error.h"
#include "support/limits.h"

namespace kiln {
namespace {

/// Nothing if the values of inputs decide what the graph is.
std::optional<Graph> import_for(const Model& model, const InputShapes& shapes) {
  const Cut& cut = *loaded(model).main_cut();
  ImportOptions request = cut.request;
  for (size_t i = 0; i < cut.info.inputs.size(); ++i) {
    std::vector<Extent>& extents = request.shapes[cut.info.inputs[i].name];
    extents.clear();
    for (const int64_t size : shapes.at(i)) {
      extents.push_back({.size = size});
    }
  }
  try {
    return loaded(model).source().import(request);
  } catch (const NeedsInputValues&) {
    return std::nullopt;
  }
}

/// Shapes that lead to the only code that the model can need, if there is such code.
std::optional<InputShapes> decided_shapes(const Cut& cut) {
  InputShapes shapes;
  for (const TensorInfo& input : cut.info.inputs) {
    if (!input.shape ||
        (std::ranges::count(*input.shape, -1) > 0 && !cut.request.shapes.contains(input.name))) {
      return std::nullopt;
    }
    std::ranges::replace(shapes.emplace_back(*input.shape), -1, 1);
  }
  return shapes;
}

}  // namespace

void prepare(const Model& model, const InputShapes& shapes) {
  const LimitScope limits(loaded(model).options().limits);
  const std::shared_ptr<const Cut>& cut = loaded(model).main_cut();
  std::vector<Array> zeros;
  zeros.reserve(shapes.size());
  for (size_t i = 0; i < cut->info.inputs.size(); ++i) {
    // Importing refuses an input without a type, and says why.
    zeros.emplace_back(cut->info.inputs[i].dtype.value_or(DType::UInt8), shapes.at(i));
  }
  try {
    if (loaded(model).specialization_for(cut, zeros, {}, Fit::MayBeGeneral)->is_general()) {
      import_for(model, shapes);  // Shapes that do not go together are refused now, not in the run.
    }
  } catch (const Error&) {
    // Where the zeros were compiled in, they may be all that is wrong.
    if (import_for(model, shapes)) {
      throw;
    }
  }
}

std::vector<std::optional<std::vector<int64_t>>> infer_shapes(const Model& model,
                                                              const InputShapes& shapes) {
  std::vector<std::optional<std::vector<int64_t>>> results(model.info().outputs.size());
  if (const std::optional<Graph> graph = import_for(model, shapes)) {
    for (size_t i = 0; i < results.size(); ++i) {
      std::vector<int64_t> extents = extents_of(graph->body.results[i].type().shape);
      if (std::ranges::count(extents, -1) == 0) {
        results[i] = std::move(extents);
      }
    }
  }
  return results;
}

std::map<std::string, Bytes> code_to_carry(const Model& model) {
  LoadedModel& carrier = loaded(model);
  const Options& options = carrier.options();
  const std::optional<InputShapes> shapes = decided_shapes(*carrier.main_cut());
  if (shapes && options.backend == Backend::Native && options.runner.empty() &&
      carrier.compiled_code().empty()) {
    try {
      prepare(model, *shapes);
    } catch (const Error&) {
      return {};  // It may still run when it is fed further in.
    }
  }
  return carrier.compiled_code();
}

}  // namespace kiln

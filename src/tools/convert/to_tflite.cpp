#include "tools/convert/to_tflite.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>

#include "emit/tflite/write_tflite.h"
#include "import/tflite/flow/entry_point.h"
#include "import/tflite/tflite_source.h"
#include "model/loaded_model.h"
#include "passes/optimize.h"
#include "support/error.h"
#include "support/limits.h"
#include "tools/convert/convert_checks.h"
#include "tools/convert/narrow_float64.h"

namespace kiln {
namespace {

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
  return std::make_shared<LoadedModel>(model.path(), model.shared_source(), std::move(options));
}

/// For each of `names`, where the subgraph's `ports` have its tensor, or -1.
std::vector<int> positions_of(const std::vector<std::string>& names,
                              const std::vector<DeclaredTensor>& declared,
                              const std::vector<int32_t>& tensors, std::span<const int32_t> ports) {
  const std::vector<std::string> known = names_of(declared);
  std::vector<int> positions;
  positions.reserve(names.size());
  for (const std::string& name : names) {
    const auto found = std::ranges::find(ports, tensors.at(find_tensor(known, name).value()));
    positions.push_back(found == ports.end() ? -1 : static_cast<int>(found - ports.begin()));
  }
  return positions;
}

TfliteOrigin origin_of(const Graph& graph, const tflite::Model& file, const Selection& selection) {
  const tflite::EntryPoint entry = tflite::resolve(file, selection);
  const tflite::Subgraph& subgraph = file.subgraphs[entry.part.subgraph];
  std::vector<std::string> inputs;
  inputs.reserve(graph.body.parameters.size());
  for (const auto& input : graph.body.parameters) {
    inputs.push_back(input->name);
  }
  const auto tensor_names = [&](std::span<const int32_t> ports) {
    std::vector<std::string> names;
    for (const int32_t port : ports) {
      names.emplace_back(subgraph.tensors[port].name);
    }
    return names;
  };
  return {entry.part.subgraph,
          positions_of(inputs, entry.inputs, entry.part.inputs, subgraph.inputs),
          positions_of(graph.output_names, entry.outputs, entry.part.outputs, subgraph.outputs),
          tensor_names(subgraph.inputs), tensor_names(subgraph.outputs)};
}

std::string note_on_asserts(const std::set<std::string>& names) {
  const std::string others = names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "";
  return fmt::format(
      "TFLite has no assert, so the check '{}'{} {} left out: the file gives an answer where the "
      "model would fail",
      *names.begin(), others, names.size() > 1 ? "are" : "is");
}

void refuse_strings(const Graph& graph) {
  for_each_node(graph.body, [](const Node& node) {
    if (node.is<op::RuntimeCall>() ||
        std::ranges::count(node.types, DType::String, &Type::dtype) > 0) {
      fail(
          "node '{}' works on strings or on a table that changes, which Tensorkiln does not write "
          "to TFLite\n"
          "hint: convert the numeric part, by naming its ends with --input and --output",
          node.name);
    }
  });
}

Converted convert_signatures(LoadedModel& model, TfliteContents contents) {
  const LimitScope limits(model.options().limits);
  std::optional<tflite::Model> original;
  if (const auto files = model.source().content(); !files.empty() && tflite::is_tflite(files[0])) {
    contents.original = files[0];
    original = tflite::read_model({.view = files[0]});
  }
  std::set<std::string> asserts;
  for (auto& [key, graph] : import_signatures(model, /*widens_weights=*/true)) {
    const std::shared_ptr<const Cut> cut =
        contents.signatures.empty() ? model.main_cut() : model.for_signature(key)->main_cut();
    TfliteSignature signature{.key = key.empty() ? "serving_default" : key,
                              .needs_elements = relies_on_elements(graph, cut->info)};
    if (original) {
      signature.origin = origin_of(graph, *original, cut->request.selection);
    }
    std::ranges::move(remove_needless_checks(graph, cut->info),
                      std::inserter(asserts, asserts.end()));
    narrow_float64(graph);
    remove_float64_checks(graph);
    optimize(graph);
    refuse_strings(graph);
    signature.graph = std::move(graph);
    contents.signatures.push_back(std::move(signature));
  }
  Converted converted{make_tflite_file(contents), contents.original};
  if (!asserts.empty()) {
    converted.notes.push_back(note_on_asserts(asserts));
  }
  return converted;
}

}  // namespace

Converted to_tflite(const Model& model, bool is_for_integers) {
  const std::shared_ptr<LoadedModel> chosen = with_all_signatures(loaded(model));
  const bool is_as_asked = chosen.get() == &loaded(model);
  try {
    return convert_signatures(*chosen,
                              {.keeps_every_key = is_as_asked, .is_for_integers = is_for_integers});
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    if (is_as_asked) {
      throw;
    }
    fail("{}\nhint: convert only some signatures, as with --signature {}", error.what(),
         model.info().signature);
  }
}

}  // namespace kiln

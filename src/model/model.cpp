#include "kiln/model.h"

#include <algorithm>

#include "graph/builder.h"
#include "import/open/formats.h"
#include "library/cmake_package.h"
#include "library/javascript.h"
#include "library/systems/destination.h"
#include "model/analyze.h"
#include "model/limited_source.h"
#include "model/loaded_model.h"
#include "model/pipeline.h"
#include "support/error.h"
#include "support/system/shell.h"
#include "support/system/staged_file.h"

namespace kiln {
namespace {

Graph import_or_hint(const LoadedModel& model, const ImportOptions& request) {
  try {
    return import_graph(model.source(), request, model.options());
  } catch (const NeedsInputValues& needs) {
    std::string example;
    for (const std::string& name : needs.inputs) {
      example += " --bind " + shell_word(name + "=VALUE");
    }
    fail("{}\nhint: fix the value when compiling, with{}", needs.what(), example);
  }
}

/// A file that is shipped cannot be made again once a caller turns out to feed an optional input.
Graph import_whole_signature(const LoadedModel& model, const std::set<std::string>& variables,
                             bool widens_weights) {
  ImportOptions request = model.main_cut()->request;
  request.selection.feeds_optional_inputs = true;
  request.variables = variables;
  request.widens_weights = widens_weights;
  return import_or_hint(model, request);
}

}  // namespace

LoadedModel& loaded(const Model& model) {
  return *model.loaded_;
}

Model model_of(std::shared_ptr<LoadedModel> loaded) {
  return Model(std::move(loaded));
}

Model with_source(const Model& model, std::shared_ptr<const Source> source, Options options) {
  return model_of(
      std::make_shared<LoadedModel>(loaded(model).path(), std::move(source), std::move(options)));
}

Graph import_without_values(const LoadedModel& model) {
  return import_or_hint(model, model.main_cut()->request);
}

std::vector<SignatureGraph> import_signatures(LoadedModel& model, bool widens_weights) {
  const std::vector<std::string>& keys = model.signatures();
  std::vector<SignatureGraph> signatures(keys.size());
  std::set<std::string> variables;
  // How many of the variables each graph has taken into account.
  std::vector<int64_t> followed(keys.size(), -1);
  const auto is_due = [&](int64_t count) {
    return count < (model.source().freezes_variables() ? std::ssize(variables) : 0);
  };
  for (auto due = followed.begin(); due != followed.end();
       due = std::ranges::find_if(followed, is_due)) {
    const size_t i = due - followed.begin();
    try {
      signatures[i] = {
          keys[i], import_whole_signature(i == 0 ? model : *model.for_signature(keys[i]), variables,
                                          widens_weights)};
    } catch (const Error&) {
      rethrow_in_signature(keys[i], keys.size());
    }
    for (const State& state : signatures[i].graph.states) {
      variables.insert(state.name);
    }
    *due = std::ssize(variables);
  }
  return signatures;
}

Model::Model(const std::string& path, Options options) {
  std::unique_ptr<Source> source = open_within(options.limits, [&] { return open_model(path); });
  loaded_ = std::make_shared<LoadedModel>(path, std::move(source), std::move(options));
}

Model::Model(std::shared_ptr<LoadedModel> loaded) : loaded_(std::move(loaded)) {}

Model Model::for_signature(const std::string& key) const {
  return Model(loaded_->for_signature(key));
}

const ModelInfo& Model::info() const {
  return loaded_->main_cut()->info;
}

ModelMetadata Model::metadata() const {
  return read_metadata(loaded_->source());
}

Analysis Model::analyze() const {
  return analyze_graph(import_without_values(*loaded_));
}

CompileReport Model::compile(const std::string& path) const {
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  const std::string file = path.substr(folder.size());
  const Destination destination = parse_destination(file, loaded_->options().target);
  const LibraryKind kind = destination.kind;
  const bool is_module = kind == LibraryKind::WebAssembly;
  const std::string header_path = folder + destination.name + (is_module ? ".d.mts" : ".h");
  const std::string package_path =
      folder + destination.name + (is_module ? ".mjs" : "Config.cmake");
  const std::string imports_path =
      destination.import_library.empty() ? "" : folder + destination.import_library;
  for (const std::string& output : {path, header_path, package_path, imports_path}) {
    if (!output.empty()) {
      loaded_->require_not_overwritten_by(output);
    }
  }

  const std::string prefix = to_identifier(destination.name);
  Options options = loaded_->options();
  options.target = destination.target;
  const CompiledLibrary library =
      compile_signatures(import_signatures(*loaded_), kind, prefix, file, options);
  StagedFile binary(path, library.binary.stretches(), /*executable=*/kind == LibraryKind::Shared);
  StagedFile header(header_path, library.header);
  StagedFile package(package_path, is_module ? make_javascript_loader(file)
                                             : make_cmake_package(destination, prefix, file));
  if (!imports_path.empty()) {
    StagedFile(imports_path, library.import_library).commit();
  }
  binary.commit();
  header.commit();
  package.commit();
  return {path,
          header_path,
          package_path,
          library.code_bytes,
          library.weight_bytes,
          library.arena_bytes,
          imports_path};
}

std::string_view version() {
  return KILN_VERSION;
}

}  // namespace kiln

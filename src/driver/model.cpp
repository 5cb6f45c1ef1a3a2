#include "kiln/model.h"

#include "driver/analyze.h"
#include "driver/formats.h"
#include "driver/loaded_model.h"
#include "driver/pipeline.h"
#include "graph/builder.h"
#include "library/cmake_package.h"
#include "support/error.h"
#include "support/paths.h"

namespace kiln {
namespace {

/// NAME and the kind of library, from a file that is called libNAME.so, libNAME.a or NAME.c.
std::pair<std::string, LibraryKind> parse_destination(std::string_view file) {
  constexpr std::string_view kPrefix = "lib";
  for (const auto& [suffix, kind] : {std::pair{std::string_view(".so"), LibraryKind::Shared},
                                     {".a", LibraryKind::Static},
                                     {".c", LibraryKind::CSource}}) {
    if (!file.ends_with(suffix) || file == suffix) {
      continue;
    }
    file.remove_suffix(suffix.size());
    if (kind != LibraryKind::CSource && file.starts_with(kPrefix) && file != kPrefix) {
      file.remove_prefix(kPrefix.size());
    }
    return {std::string(file), kind};
  }
  fail("cannot write '{}': expected a name such as libmodel.so, libmodel.a or model.c", file);
}

}  // namespace

LoadedModel& loaded(const Model& model) {
  return *model.loaded_;
}

Graph import_without_values(const LoadedModel& model) {
  try {
    return import_graph(model.source(), model.main_cut()->request, model.options());
  } catch (const NeedsInputValues& needs) {
    std::string example;
    for (const std::string& name : needs.inputs) {
      example += fmt::format(" --bind {}=VALUE", name);
    }
    fail("{}\nhint: fix the value when compiling, with{}", needs.what(), example);
  }
}

Model::Model(const std::string& path, Options options)
    : loaded_(std::make_shared<LoadedModel>(path, std::move(options))) {}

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
  const auto [name, kind] = parse_destination(file);
  const std::string header_path = folder + name + ".h";
  const std::string package_path = folder + name + "Config.cmake";
  for (const std::string& output : {path, header_path, package_path}) {
    require_not_overwriting(output, loaded_->path());
  }

  const std::string prefix = to_identifier(name);
  const CompiledLibrary library =
      compile_graph(import_without_values(*loaded_), kind, prefix, loaded_->options());
  write_file(path, library.binary, /*executable=*/kind == LibraryKind::Shared);
  write_file(header_path, library.header);
  write_file(package_path, make_cmake_package(kind, prefix, file));
  return {path,
          header_path,
          package_path,
          library.code_bytes,
          library.weight_bytes,
          library.arena_bytes};
}

std::string_view version() {
  return KILN_VERSION;
}

}  // namespace kiln

#include "import/tensorflow/file/assets.h"

#include "import/tensorflow/file/messages.h"
#include "support/failed_download.h"
#include "support/strings.h"

namespace kiln::tf {
namespace {

/// The path of each, by the name of its node.
std::map<std::string, std::string> declared_assets(const proto::MetaGraphDef& graph) {
  std::vector<proto::AssetFileDef> assets(graph.asset_file_def().begin(),
                                          graph.asset_file_def().end());
  if (const auto* collection = find_entry(graph.collection_def(), "saved_model_assets")) {
    for (const auto& packed : collection->packed_list().value()) {
      if (!parse_binary(packed.value(), assets.emplace_back())) {
        assets.pop_back();
      }
    }
  }
  std::map<std::string, std::string> paths;
  for (const proto::AssetFileDef& asset : assets) {
    const std::string& tensor = asset.tensor_info().name();
    paths[tensor.substr(0, tensor.rfind(':'))] = "assets/" + asset.filename();
  }
  return paths;
}

}  // namespace

Assets::Assets(const proto::SavedModel& model, CompanionFiles& companions) {
  for (const proto::MetaGraphDef& graph : model.meta_graphs()) {
    const std::map<std::string, std::string> declared = declared_assets(graph);
    for (const proto::NodeDef& node : graph.graph_def().node()) {
      if (const auto found = declared.find(node.name()); found != declared.end()) {
        paths_[&node] = found->second;
      }
    }
  }
  for (const auto& [node, path] : paths_) {
    try {
      if (!files_.contains(path)) {
        Bytes bytes = companions.read(path);
        refuse_failed_download(path, bytes.view);
        files_[path] = std::move(bytes);
      }
    } catch (const Error& error) {
      errors_[path] = error.what();
    }
  }
}

const std::string* Assets::path_for(const proto::NodeDef& node) const {
  const auto found = paths_.find(&node);
  return found != paths_.end() ? &found->second : nullptr;
}

std::string_view Assets::read(const std::string& path) const {
  if (const auto error = errors_.find(path); error != errors_.end()) {
    throw Error(error->second);
  }
  const auto found = files_.find(path);
  if (found == files_.end()) {
    fail(
        "it reads the file {}, which is not one of the model's assets\n"
        "hint: save the model with that file as a tf.saved_model.Asset",
        quoted(path));
  }
  return found->second.view;
}

std::vector<std::string_view> Assets::content() const {
  std::vector<std::string_view> parts;
  for (const auto& [path, bytes] : files_) {
    parts.insert(parts.end(), {path, bytes.view});
  }
  return parts;
}

}  // namespace kiln::tf

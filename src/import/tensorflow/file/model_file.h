#pragma once

#include <memory>
#include <string>

#include "import/tensorflow/file/assets.h"
#include "support/system/file.h"

namespace kiln::tf {

namespace proto {
class SavedModel;
}

/// A TensorFlow file, parsed.
struct ModelFile {
  /// Stands for the model in messages.
  std::string name;
  /// Such as "GraphDef (text)".
  std::string format;
  Bytes content;
  /// A GraphDef or MetaGraphDef is held as a SavedModel of one MetaGraphDef.
  std::shared_ptr<const proto::SavedModel> model;
  /// What the names of the checkpoint's files start with. Empty if there can be none.
  std::string checkpoint_prefix;
  Assets assets;
};

/// Many byte strings parse as a message, but few as one whose nodes all have a name and an op.
bool is_plausible(const proto::SavedModel& model);

/// Finds and parses the model that a file or a folder stands for; see `open_model`.
ModelFile read_model_file(const std::string& path);

/// Tells the kind of message, and whether it is binary or text, from the content.
ModelFile parse_model_file(Bytes content, const std::string& name);

}  // namespace kiln::tf

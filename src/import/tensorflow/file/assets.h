#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "import/common/companion_files.h"

namespace kiln::tf {

namespace proto {
class NodeDef;
class SavedModel;
}  // namespace proto

/// The files in a SavedModel's folder `assets` that it declares. They are all that its ops may
/// read. One that cannot be read is an Error only once it is needed.
class Assets {
 public:
  Assets() = default;
  /// The model must outlive them.
  Assets(const proto::SavedModel& model, CompanionFiles& companions);

  /// The path that TensorFlow's loader feeds to this node, from the model's folder on, or null.
  const std::string* path_for(const proto::NodeDef& node) const;

  /// Takes one of those paths.
  std::string_view read(const std::string& path) const;

  /// The name and the bytes of each file that there is.
  std::vector<std::string_view> content() const;

 private:
  std::map<const proto::NodeDef*, std::string> paths_;
  std::map<std::string, Bytes> files_;
  std::map<std::string, std::string> errors_;
};

}  // namespace kiln::tf

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "serve/settings.h"

namespace kiln::serve {

namespace proto {
class ModelServerConfig;
}

struct ModelConfig {
  std::string path;
  /// Otherwise `path` is the model itself, as version 1.
  bool has_version_folders = true;
  /// The highest versions that load are served, up to this many.
  size_t most_versions = 1;
  /// Nothing for any.
  std::optional<std::set<int64_t>> chosen_versions;
  std::map<std::string, int64_t> labels;
};

/// By the models' names.
using Configuration = std::map<std::string, ModelConfig>;

// All throw Error for what is malformed or not supported.

Configuration to_configuration(const proto::ModelServerConfig& message);

/// From the text of the file at `path`.
Configuration parse_configuration(std::string_view text, const std::string& path);

/// The one model that the flags name.
Configuration configuration_from_flags(const Settings& settings);

/// Refuses a model that lies outside all these folders, once links have been followed. What it says
/// does not depend on what is there.
void require_within(const Configuration& configuration, const std::set<std::string>& folders);

}  // namespace kiln::serve

#include "serve/models/configuration.h"

#include <algorithm>
#include <filesystem>

#include "kiln_serving.pb.h"
#include "serve/config_files.h"
#include "serve/models/version_files.h"
#include "serve/status.h"
#include "support/error.h"
#include "support/strings.h"

namespace kiln::serve {
namespace {

namespace fs = std::filesystem;

void check_name_and_path(const std::string& name, const std::string& path) {
  constexpr size_t kLongestName = 256;
  if (name.empty() || name.size() > kLongestName || !is_utf8(name)) {
    fail("a model's name must be 1 to {} bytes of UTF-8, not {}", kLongestName, kiln::quoted(name));
  }
  if (path.empty() || path.find('\0') != std::string::npos) {
    fail("the model {} has no valid base path", kiln::quoted(name));
  }
  if (path.find("://") != std::string::npos) {
    refuse(Code::Unimplemented, "only local folders can be served, so mount or copy {}",
           kiln::quoted(path));
  }
}

ModelConfig to_model(const proto::ModelConfig& message) {
  check_name_and_path(message.name(), message.base_path());
  const std::string name = kiln::quoted(message.name());
  if ((!message.model_platform().empty() && message.model_platform() != "tensorflow") ||
      message.model_type() > proto::ModelConfig::TENSORFLOW) {
    fail("the platform of the model {} must be \"tensorflow\", whatever its format", name);
  }
  if (message.has_logging_config()) {
    refuse(Code::Unimplemented, "the model {} has a logging_config, but requests cannot be logged",
           name);
  }
  ModelConfig model{.path = message.base_path()};
  const proto::VersionPolicy& policy = message.model_version_policy();
  model.most_versions = policy.has_all() || policy.has_specific()
                            ? SIZE_MAX
                            : std::max<size_t>(policy.latest().num_versions(), 1);
  if (policy.has_specific()) {
    model.chosen_versions.emplace(policy.specific().versions().begin(),
                                  policy.specific().versions().end());
  }
  for (const auto& label : message.version_labels()) {
    model.labels[label.key()] = label.value();
  }
  return model;
}

/// Absolute, without links or dots. Empty if that cannot be told.
fs::path real_path(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return real.has_filename() ? real : real.parent_path();
}

}  // namespace

Configuration to_configuration(const proto::ModelServerConfig& message) {
  if (!message.has_model_config_list()) {
    fail("the configuration has no model_config_list");
  }
  Configuration configuration;
  for (const proto::ModelConfig& model : message.model_config_list().config()) {
    if (!configuration.emplace(model.name(), to_model(model)).second) {
      fail("the configuration lists the model {} twice", kiln::quoted(model.name()));
    }
  }
  return configuration;
}

Configuration parse_configuration(std::string_view text, const std::string& path) {
  proto::ModelServerConfig message;
  parse_text(text, path, message);
  try {
    return to_configuration(message);
  } catch (const Error& error) {
    fail("in {}: {}", path, error.what());
  }
}

Configuration configuration_from_flags(const Settings& settings) {
  std::string name = "default";
  ModelConfig model{.path = settings.model_base_path};
  if (!settings.model.empty()) {
    model = {.path = settings.model, .has_version_folders = holds_versions(settings.model)};
    const fs::path path = (fs::absolute(settings.model) / "").lexically_normal().parent_path();
    name = fs::is_directory(path) ? path.filename() : path.stem();
  }
  name = settings.model_name.empty() ? name : settings.model_name;
  check_name_and_path(name, model.path);
  return {{name, model}};
}

void require_within(const Configuration& configuration, const std::set<std::string>& folders) {
  for (const auto& [name, model] : configuration) {
    // Dots could climb out of a folder that is made later, or tell whether one exists.
    const fs::path given = model.path;
    const bool is_plain = std::ranges::count(given, fs::path("..")) == 0;
    const fs::path path = real_path(model.path);
    const auto holds = [&](const std::string& folder) {
      const fs::path root = real_path(folder);
      return (is_plain || folder == model.path) && !root.empty() &&
             std::ranges::mismatch(root, path).in1 == root.end();
    };
    if (!std::ranges::any_of(folders, holds)) {
      refuse(Code::PermissionDenied,
             "the base path {} lies outside the server's folders, to which --model_root adds",
             kiln::quoted(model.path));
    }
  }
}

}  // namespace kiln::serve

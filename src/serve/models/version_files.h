#pragma once

// The versions of a model, as they lie on disk.

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace kiln::serve {

/// The path of each version, the highest first.
using VersionPaths = std::map<int64_t, std::string, std::greater<>>;

/// The folders in `base` that are named by a number. Throws Error if it cannot be listed.
VersionPaths list_versions(const std::string& base);

/// Whether the path is a folder of versions, and no model itself.
bool holds_versions(const std::string& path);

/// What to open for a version: the folder itself, or the one model file in it. Throws Error if it
/// has several.
std::string model_in(const std::string& version, bool prefers_tflite);

/// What tells whether a file, or any in a folder, has changed.
struct Fingerprint {
  std::string text;
  std::chrono::system_clock::time_point last_change;
};

Fingerprint fingerprint_of(const std::string& path);

}  // namespace kiln::serve

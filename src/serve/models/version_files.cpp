#include "serve/models/version_files.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <vector>

#include "support/ascii.h"
#include "support/error.h"
#include "support/numbers.h"
#include "support/system/paths.h"

namespace kiln::serve {
namespace {

namespace fs = std::filesystem;

/// Sorted, and less the hidden ones, which are copying tools' own.
std::set<fs::path> entries_of(const fs::path& folder, std::error_code& error) {
  std::set<fs::path> entries;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!entry->path().filename().native().starts_with('.')) {
      entries.insert(entry->path());
    }
  }
  return entries;
}

bool is_model_folder(const fs::path& folder) {
  return std::ranges::any_of(
      std::set{"saved_model.pb", "saved_model.pbtxt", "model.json", "model.weights.h5"},
      [&](const char* name) { return path_exists(folder / name); });
}

bool is_model_file(const fs::path& path) {
  static const std::set<std::string> kEndings = {".tflite", ".keras", ".h5",  ".hdf5",
                                                 ".pb",     ".pbtxt", ".meta"};
  return kEndings.contains(to_lower(path.extension().native())) &&
         path.filename() != "fingerprint.pb" && path.filename() != "keras_metadata.pb";
}

void add_to(Fingerprint& fingerprint, const fs::path& path, int levels) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    return;
  }
  // Unlike the time of the last write, this one cannot be copied from an older file.
  fingerprint.last_change = std::max(fingerprint.last_change,
                                     std::chrono::system_clock::from_time_t(status.st_ctim.tv_sec) +
                                         std::chrono::nanoseconds(status.st_ctim.tv_nsec));
  if (!S_ISDIR(status.st_mode)) {
    fingerprint.text += fmt::format("{} {} {} {} {}\n", path.native(), status.st_size,
                                    status.st_mode, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  } else if (levels > 0) {
    std::error_code ignored;
    for (const fs::path& entry : entries_of(path, ignored)) {
      add_to(fingerprint, entry, levels - 1);
    }
  }
}

}  // namespace

VersionPaths list_versions(const std::string& base) {
  std::error_code error;
  VersionPaths versions;
  for (const fs::path& entry : entries_of(base, error)) {
    const int64_t number = try_parse<int64_t>(entry.filename().native()).value_or(-1);
    if (number >= 0 && is_folder(entry)) {
      versions.emplace(number, entry);
    }
  }
  if (error) {
    fail("cannot read the folder {}: {}", base, error.message());
  }
  return versions;
}

bool holds_versions(const std::string& path) {
  return is_folder(path) && !is_model_folder(path) && !list_versions(path).empty();
}

std::string model_in(const std::string& version, bool prefers_tflite) {
  const fs::path tflite = fs::path(version) / "model.tflite";
  if (prefers_tflite && is_regular_file(tflite)) {
    return tflite;
  }
  if (!is_folder(version) || is_model_folder(version)) {
    return version;
  }
  std::error_code ignored;
  std::vector<std::string> files;
  std::ranges::copy_if(entries_of(version, ignored), std::back_inserter(files), is_model_file);
  if (files.size() > 1) {
    fail("a version must hold one model, but there are {}", fmt::join(files, " and "));
  }
  // Opening a pipe would wait for ever.
  return !files.empty() && is_regular_file(files.front()) ? files.front() : version;
}

Fingerprint fingerprint_of(const std::string& path) {
  // Enough for assets in folders of their own. It also ends a circle of links.
  constexpr int kLevels = 4;
  Fingerprint fingerprint{.text = path + '\n'};
  add_to(fingerprint, path, kLevels);
  return fingerprint;
}

}  // namespace kiln::serve

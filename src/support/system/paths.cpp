#include "support/system/paths.h"

#include <algorithm>
#include <filesystem>

#include "support/ascii.h"
#include "support/error.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> list_folder(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> paths;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end; entry != end;
       entry.increment(error)) {
    paths.push_back(folder / entry->path().filename());
  }
  return paths;
}

bool is_saved_model_file(const fs::path& file) {
  return to_lower(file.stem().string()) == "saved_model";
}

/// Whether `file` is the graph's file or one of the checkpoint that goes with it.
bool belongs_to_graph(const fs::path& file, fs::path graph) {
  std::error_code ignored;
  const auto is_file = [&](const fs::path& part) { return fs::equivalent(file, part, ignored); };
  if (is_file(graph)) {
    return true;
  }
  if (is_saved_model_file(graph)) {
    return std::ranges::any_of(checkpoint_files(graph.parent_path() / "variables/variables"),
                               is_file);
  }
  return to_lower(graph.extension().string()) == ".meta" &&
         std::ranges::any_of(checkpoint_files(graph.replace_extension()), is_file);
}

/// The same for any SavedModel in the folder, or up to `depth` folders below it.
bool belongs_to_folder(const fs::path& file, const fs::path& folder, int depth) {
  std::error_code ignored;
  return std::ranges::any_of(list_folder(folder, ignored), [&](const fs::path& entry) {
    return is_folder(entry) ? depth > 0 && belongs_to_folder(file, entry, depth - 1)
                            : is_saved_model_file(entry) && belongs_to_graph(file, entry);
  });
}

}  // namespace

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_regular_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

void make_folders(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) {
    fail("cannot make the folder '{}': {}", path, error.message());
  }
}

std::vector<std::string> checkpoint_files(const std::string& prefix) {
  const fs::path folder = fs::path(prefix).parent_path();
  const std::string start = fs::path(prefix).filename();
  std::error_code error;
  std::vector<std::string> files;
  for (const fs::path& path : list_folder(folder, error)) {
    const std::string name = path.filename();
    if (name == start + ".index" || name.starts_with(start + ".data-")) {
      files.push_back(path);
    }
  }
  if (error && is_folder(folder)) {
    fail("cannot read the folder '{}': {}", folder.string(), error.message());
  }
  return files;
}

void require_not_overwriting(const std::string& output, const std::string& input) {
  if (path_exists(output) &&
      (is_folder(input) ? belongs_to_folder(output, input, 1) : belongs_to_graph(output, input))) {
    fail("writing '{}' would overwrite the input '{}'; choose another name", output, input);
  }
}

void require_distinct_files(const std::string& first, const std::string& second) {
  std::error_code ignored;
  const auto resolve = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  if (resolve(first) == resolve(second)) {
    fail("'{}' and '{}' are the same file; choose another name for one", first, second);
  }
}

}  // namespace kiln

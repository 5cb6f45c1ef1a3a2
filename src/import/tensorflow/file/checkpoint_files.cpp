#include "import/tensorflow/file/checkpoint_files.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "support/error.h"
#include "support/limits.h"
#include "support/system/paths.h"

namespace kiln::tf {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

void check_checkpoint_files(const std::string& prefix, const std::string& graph_file) {
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(graph_file, error).parent_path(), error);
  const fs::path store = fs::canonical(graph_file, error).parent_path();
  uint64_t bytes = 0;
  for (const std::string& path : checkpoint_files(prefix)) {
    const fs::path file = fs::canonical(path, error);
    if (error) {
      continue;  // It is reported as missing if it is needed.
    }
    if (!lies_in(file, folder) && !lies_in(file, store)) {
      fail(
          "the checkpoint's file '{}' leads out of the model's folder, to '{}'\n"
          "hint: if that is intended, copy the model with cp -rL",
          path, file.string());
    }
    bytes += fs::file_size(file, error);
    if (error) {
      fail("the checkpoint's file '{}' is not a plain file", path);
    }
    if (std::cmp_greater(bytes, current_limits().model_bytes)) {
      fail_past(&Limits::model_bytes, fmt::format("the checkpoint '{}'", prefix));
    }
  }
}

}  // namespace kiln::tf

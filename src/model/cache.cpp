#include "model/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "model/build_id.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/numbers.h"
#include "support/system/paths.h"
#include "support/system/staged_file.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kDefaultLimit = uint64_t{2} << 30;
constexpr std::string_view kLibraryEnding = ".so";
constexpr std::string_view kWeightsEnding = ".weights";

/// Covers the key too, so that an entry under another's name counts as damaged.
std::string checksum(const CacheKey& key, std::string_view content) {
  return hash_of(key.text() + hash_of(content));
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

uint64_t cache_limit() {
  const std::string_view text = environment("KILN_CACHE_BYTES");
  const std::optional<uint64_t> limit = text.empty() ? kDefaultLimit : try_parse<uint64_t>(text);
  if (!limit) {
    fail("KILN_CACHE_BYTES is '{}'; expected a whole number of bytes, or 0 to turn the cache off",
         text);
  }
  return *limit;
}

fs::path cache_root() {
  if (const std::string_view chosen = environment("KILN_CACHE_DIR"); !chosen.empty()) {
    return chosen;
  }
  if (const fs::path xdg = environment("XDG_CACHE_HOME"); xdg.is_absolute()) {
    return xdg / "tensorkiln";
  }
  std::error_code ignored;
  const fs::path home = environment("HOME");
  return fs::is_directory(home, ignored) ? home / ".cache/tensorkiln" : fs::path();
}

/// Entries are code that this process runs, so nobody else may be able to plant one. They hold
/// weights, so nobody else may read one.
bool make_private_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
         ((status.st_mode & (S_IRWXG | S_IRWXO)) == 0 ||
          chmod(folder.c_str(), status.st_mode & S_IRWXU) == 0);
}

struct File {
  fs::file_time_type used;
  uint64_t size;
  fs::path path;
};

/// The entries, and what an interrupted write has left of one. Files of other names are not ours.
std::vector<File> list_entries(const std::string& folder) {
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    const uint64_t size = entry->file_size(error);
    if (!error && name.find_first_not_of("0123456789abcdef") == kHashLength &&
        (name.substr(kHashLength).starts_with(kLibraryEnding) ||
         name.substr(kHashLength).starts_with(kWeightsEnding))) {
      files.push_back({entry->last_write_time(error), size, entry->path()});
    }
  }
  return files;
}

}  // namespace

CacheKey::CacheKey() : text_(hash_of(build_id())) {}

void CacheKey::add(std::string_view piece) {
  text_ = hash_of(text_ + hash_of(piece));
}

Cache::Cache() : limit_(cache_limit()) {
  const fs::path root = cache_root();
  const fs::path folder = root / "libraries";
  // A cache that is switched off can still be looked at and cleared.
  const bool is_wanted = limit_ > 0 || is_folder(folder);
  if (!root.empty() && is_wanted && !build_id().empty() && make_private_folder(folder)) {
    folder_ = folder;
  }
}

std::string Cache::path_of(Kind kind, const CacheKey& key) const {
  return fmt::format("{}/{}{}", folder_, key.text(),
                     kind == Kind::Library ? kLibraryEnding : kWeightsEnding);
}

std::optional<Cache::Entry> Cache::find(Kind kind, const CacheKey& key) const {
  if (!touch(kind, key)) {
    return std::nullopt;
  }
  Entry entry{.path = path_of(kind, key)};
  try {
    entry.content = map_own_file(entry.path);
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::string_view file = entry.content.view;
  entry.content.view.remove_suffix(std::min(file.size(), kHashLength));
  return file.ends_with(checksum(key, entry.content.view)) ? std::optional(entry) : std::nullopt;
}

bool Cache::touch(Kind kind, const CacheKey& key) const {
  if (!has_room_for(1, 0)) {
    return false;
  }
  // On a file system that is only for reading, the entry exists but cannot be marked.
  const std::string path = path_of(kind, key);
  return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0 || is_regular_file(path);
}

bool Cache::has_room_for(size_t count, uint64_t bytes) const {
  return !folder_.empty() && bytes + (count * kHashLength) <= limit_;
}

void Cache::store(Kind kind, const CacheKey& key, std::string_view content) const {
  if (!has_room_for(1, content.size())) {
    return;
  }
  try {
    const std::string check = checksum(key, content);
    StagedFile(path_of(kind, key), std::vector<std::string_view>{content, check}).commit();
  } catch (const Error&) {
    return;
  }
  if (kind == Kind::Library) {
    trim(limit_);
  }
}

void Cache::trim(uint64_t bytes) const {
  std::vector<File> files = list_entries(folder_);
  std::ranges::sort(files, std::ranges::greater(), &File::used);
  uint64_t total = 0;
  for (const File& file : files) {
    total += file.size;
    if (total > bytes || bytes == 0) {
      std::error_code ignored;
      fs::remove(file.path, ignored);
    }
  }
}

CacheUsage Cache::usage() const {
  CacheUsage usage{
      .folder = cache_root(), .enabled = !folder_.empty() && limit_ > 0, .limit_bytes = limit_};
  for (const File& file : list_entries(folder_)) {
    usage.entries += file.path.filename().string().find(kWeightsEnding) == kHashLength ? 0 : 1;
    usage.bytes += file.size;
  }
  return usage;
}

CacheUsage cache_usage() {
  return Cache().usage();
}

void clear_cache() {
  Cache().trim(0);
}

}  // namespace kiln

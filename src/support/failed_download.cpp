#include "support/failed_download.h"

#include <algorithm>
#include <array>

#include "support/ascii.h"
#include "support/error.h"

namespace kiln {
namespace {

constexpr FileKind kWebPage = {"an HTML page", "the download probably failed; fetch the raw file"};
constexpr FileKind kLfsPointer = {"a Git LFS pointer", "fetch the file itself with git lfs pull"};

bool is_web_page(std::string_view bytes) {
  const size_t start = bytes.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (start == std::string_view::npos) {
    return false;
  }
  const std::string text = to_lower(bytes.substr(start, 16));
  return std::ranges::any_of(std::array{"<!doctype", "<html", "<?xml", "<head>", "<body", "<!--"},
                             [&](const char* tag) { return text.starts_with(tag); });
}

}  // namespace

std::optional<FileKind> kind_of_failed_download(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs")) {
    return kLfsPointer;
  }
  return is_web_page(bytes) ? std::optional(kWebPage) : std::nullopt;
}

void refuse_failed_download(const std::string& path, std::string_view bytes) {
  if (const std::optional<FileKind> kind = kind_of_failed_download(bytes)) {
    fail("'{}' is {}\nhint: {}", path, kind->name, kind->hint);
  }
}

}  // namespace kiln

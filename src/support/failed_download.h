#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln {

/// What an unexpected file is, and what to do about it.
struct FileKind {
  std::string_view name;
  std::string_view hint;
};

/// A Git LFS pointer or a web page, either of which may stand in for a file of any kind.
std::optional<FileKind> kind_of_failed_download(std::string_view bytes);

/// Throws an Error that says which of those the file is, if it is one.
void refuse_failed_download(const std::string& path, std::string_view bytes);

}  // namespace kiln

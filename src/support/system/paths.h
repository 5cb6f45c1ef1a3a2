#pragma once

#include <string>
#include <vector>

namespace kiln {

bool path_exists(const std::string& path);
bool is_folder(const std::string& path);
bool is_regular_file(const std::string& path);

/// Makes a folder and those above it. Throws Error if it cannot.
void make_folders(const std::string& path);

/// Those of PREFIX.index and PREFIX.data-N-of-M that exist. Throws Error if their folder is there
/// but cannot be listed.
std::vector<std::string> checkpoint_files(const std::string& prefix);

/// Throws Error if writing `output` would replace `input`, or a file of the model there.
void require_not_overwriting(const std::string& output, const std::string& input);

/// Throws Error if two files that are to be written are one.
void require_distinct_files(const std::string& first, const std::string& second);

}  // namespace kiln

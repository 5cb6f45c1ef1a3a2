#pragma once

#include <map>
#include <string>
#include <string_view>

namespace kiln::tf {

/// The entries of a checkpoint's index, which is a LevelDB table. Throws Error if it is damaged.
std::map<std::string, std::string> read_table(std::string_view bytes);

}  // namespace kiln::tf

#pragma once

#include <string>
#include <vector>

namespace kiln {

/// A static library of one relocatable ELF object, which holds a model and the runtime. The symbols
/// kiln_NAME in `exports` become PREFIX_NAME. The other global ones become PREFIX.NAME, which no C
/// name can equal.
std::string make_archive(std::string object, const std::string& prefix,
                         const std::vector<std::string>& exports);

}  // namespace kiln

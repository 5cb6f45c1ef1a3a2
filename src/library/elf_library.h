#pragma once

#include <vector>

#include "emit/llvm/object.h"
#include "library/compile.h"
#include "library/contents.h"

namespace kiln {

/// Links the code with the data and the runtime, into a shared or a static library.
Rope link_elf_library(const Contents& contents, const LibraryOptions& options,
                      std::vector<emit::Object> objects);

}  // namespace kiln

#pragma once

#include "library/compile.h"
#include "library/contents.h"

namespace kiln {

/// Compiles and links a shared or a static library, and sets its `binary` and `code_bytes`.
void make_machine_code(const Contents& contents, const LibraryOptions& options,
                       CompiledLibrary& library);

}  // namespace kiln

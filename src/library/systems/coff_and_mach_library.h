#pragma once

#include <vector>

#include "emit/llvm/object.h"
#include "library/compile.h"
#include "library/contents.h"

namespace kiln {

/// Joins the code with the data and the runtime, into a shared or a static library for Windows or
/// for one of Apple's systems. Sets the library's `binary`, and for a DLL its `import_library`.
void link_coff_or_mach_library(const Contents& contents, const LibraryOptions& options,
                               std::vector<emit::Object> code, CompiledLibrary& library);

}  // namespace kiln

#pragma once

#include "library/compile.h"
#include "library/contents.h"

namespace kiln {

/// Fills in the binary and the size of its code, for a microcontroller. That is a static library.
/// In place of a shared one, it is an archive that also holds a runner with its `main`.
void make_firmware_library(const Contents& contents, const LibraryOptions& options,
                           CompiledLibrary& library);

}  // namespace kiln

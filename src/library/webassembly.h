#pragma once

#include "library/compile.h"
#include "library/contents.h"

namespace kiln {

bool is_webassembly(const Target& target);

/// Compiles and links a module, and sets the library's `binary` and `code_bytes`. Its code needs
/// only SIMD. The rest lies in custom sections, for the loader:
///
///     kiln.description   its signatures and messages, as JSON
///     kiln.data          what belongs at `kiln_data`
///     kiln.relaxed       a module with the same code in relaxed SIMD, if the target has that
///
/// Throws Error for a model that does not fit its memory, or that needs what its runtime lacks.
void make_webassembly(const Contents& contents, CompiledLibrary& library);

}  // namespace kiln

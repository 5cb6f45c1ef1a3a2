#pragma once

// COFF and Mach-O objects, which lld cannot merge into one as it does ELF's.

#include <string>
#include <vector>

#include "support/function_ref.h"
#include "support/system/rope.h"
#include "target/platform.h"

namespace kiln::emit {

struct GlobalSymbol {
  /// As C spells it.
  std::string name;
  bool is_defined = false;
  /// Whether a shared library shows it. COFF leaves that to the linker's arguments.
  bool is_exported = false;
};

/// Lets `edit` change the name and the export of each global symbol of an object that LLVM wrote.
void edit_symbols(std::string& object, Platform::ObjectFormat format,
                  FunctionRef<void(GlobalSymbol&)> edit);

/// A static library with an index, as that format's own tools write it. It has no dates.
Rope archive_objects(const std::vector<std::string>& objects, Platform::ObjectFormat format);

}  // namespace kiln::emit

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "loops/ir.h"
#include "support/target.h"

namespace kiln::emit {

struct Object {
  /// A position-independent ELF object file.
  std::string content;
  int64_t code_bytes = 0;
};

/// What all the modules of a library share. One of its objects holds it.
struct SharedData {
  /// This file's content becomes the read-only `kiln_data`, without passing through LLVM's IR.
  std::string path;
  /// The length of `kiln_entries`, which lists the modules' entries by their numbers.
  int entry_count = 1;
};

/// Compiles the module that has this number in its library. All its symbols are hidden.
Object compile_object(const loops::Module& module, const Target& target, int number,
                      const std::optional<SharedData>& shared);

}  // namespace kiln::emit

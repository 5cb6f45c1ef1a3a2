#pragma once

#include <llvm-c/Types.h>

#include <string>

#include "loops/ir.h"
#include "target/target.h"

namespace kiln::emit {

/// The functions of a module from `first` up to `end`.
struct Part {
  size_t first = 0;
  size_t end = 0;
};

/// Adds a part of the module to an LLVM module, with declarations of the functions that it calls.
void translate(const loops::Module& module, int number, Part part, const Target& target,
               LLVMModuleRef destination);

}  // namespace kiln::emit

#pragma once

#include <llvm-c/Types.h>

#include <string>

#include "loops/facts.h"
#include "loops/ir.h"
#include "target/target.h"

namespace kiln::emit {

/// The functions of a module from `first` up to `end`.
struct Part {
  size_t first = 0;
  size_t end = 0;
};

/// The facts that `translate` uses to hold indices in 32 bits. None where registers have 64.
loops::ModuleFacts facts_for(const loops::Module& module, const Target& target);

/// Adds a part of the module to an LLVM module, with declarations of the functions that it calls.
void translate(const loops::Module& module, const loops::ModuleFacts& facts, int number, Part part,
               const Target& target, LLVMModuleRef destination);

}  // namespace kiln::emit

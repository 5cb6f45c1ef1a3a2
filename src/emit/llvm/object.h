#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "loops/ir.h"
#include "target/target.h"

namespace kiln::emit {

struct Object {
  /// An object file in the platform's format.
  std::string content;
  int64_t code_bytes = 0;
};

/// The symbol of the entry of the module that has this number in its library.
std::string entry_symbol(int number);

/// Compiles the module that has this number in its library. All its symbols are hidden.
///
/// LLVM cannot be stopped, so it gets a few functions at a time, and each lot gives an object.
/// Throws Interrupted between two lots.
std::vector<Object> compile_code(const loops::Module& module, const Target& target, int number);

/// What all the modules of a library share: the read-only `kiln_data`, which is the content of a
/// file and does not pass through LLVM's IR, and `kiln_entries`, which lists their entries.
Object compile_data(const std::string& path, int module_count, const Target& target);

/// A `kiln_data` of zeros, which take no room in a file, for a loader to fill.
Object compile_empty_data(int64_t bytes, const Target& target);

/// WebAssembly code must have no data below this address, and no stack either.
constexpr int64_t kLowestAddress = 1 << 20;

Object assemble(const std::string& assembly, const Target& target);

}  // namespace kiln::emit

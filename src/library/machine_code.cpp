#include "library/machine_code.h"

#include <utility>

#include "emit/llvm/object.h"
#include "library/elf_library.h"
#include "library/systems/coff_and_mach_library.h"

namespace kiln {

void make_machine_code(const Contents& contents, const LibraryOptions& options,
                       CompiledLibrary& library) {
  std::vector<emit::Object> objects;
  for (int number = 0; number < std::ssize(contents.levels); ++number) {
    const Level& level = contents.levels[number];
    std::ranges::move(emit::compile_code(level.program.module, level.target(), number),
                      std::back_inserter(objects));
  }
  for (const emit::Object& object : objects) {
    library.code_bytes += object.code_bytes;
  }
  if (contents.levels[0].target().platform->object_format == Platform::ObjectFormat::Elf) {
    library.binary = link_elf_library(contents, options, std::move(objects));
  } else {
    link_coff_or_mach_library(contents, options, std::move(objects), library);
  }
}

}  // namespace kiln

#include "library/firmware.h"

#include "emit/llvm/link.h"
#include "emit/llvm/object.h"
#include "library/archive.h"
#include "library/data.h"
#include "library/header.h"
#include "runtime/link_inputs.h"
#include "support/error.h"
#include "support/system/work_folder.h"

namespace kiln {
namespace {

/// The parts of its memory map that are for code and for RAM.
constexpr int64_t kRegionBytes = 512 << 20;

void require_room(std::string_view what, int64_t bytes) {
  if (bytes > kRegionBytes) {
    fail("{} would take {} bytes, but a Cortex-M has addresses for at most {}", what, bytes,
         kRegionBytes);
  }
}

/// Makes one object of several. It has the attributes of the first, which tell how floats are
/// passed, and only what `roots` need.
std::string combine(const std::vector<std::string>& objects,
                    const std::vector<std::string>& roots) {
  // Tables for unwinding would pull an unwinder into the firmware. GNU ld warns of each object of
  // newlib if one of ours has a note about the stack.
  constexpr std::string_view kScript =
      "SECTIONS { /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .note.GNU-stack .llvm_addrsig) } }";
  const WorkFolder folder;
  const std::string output = folder.path("all.o");
  std::vector<std::string> arguments{
      "-r", "--gc-sections", "-o", output, "-T", folder.write("script", kScript)};
  for (const std::string& object : objects) {
    arguments.push_back(folder.write(fmt::format("part{}.o", arguments.size()), object));
  }
  for (const std::string& root : roots) {
    arguments.push_back("--undefined=" + root);
  }
  emit::link(arguments);
  return std::string(map_own_file(output).view);
}

/// The static arena, and the pointer to it that runtime/os/bare.c reads.
std::string static_arena(int64_t bytes, const Target& target) {
  constexpr const char* kAssembly =
      ".section .bss.kiln_arena,\"aw\",%nobits\n.balign 8\narena:\n.space {}\n"
      ".section .rodata.kiln_arena,\"a\"\n.balign 4\n.globl kiln_static_arena\n"
      "kiln_static_arena:\n.4byte arena\n.text\n";
  return combine({emit::assemble(fmt::format(kAssembly, bytes), target).content},
                 {"kiln_static_arena"});
}

}  // namespace

void make_firmware_library(const Contents& contents, const LibraryOptions& options,
                           CompiledLibrary& library) {
  const Level& level = contents.levels.at(0);
  const Target& target = level.target();
  const Rope data = make_data(contents, /*is_for_c=*/true);
  require_room("the model's constants", static_cast<int64_t>(data.size()));
  require_room("the arena", library.arena_bytes);

  std::vector<std::string> objects;
  for (emit::Object& object : emit::compile_code(level.program.module, target, 0)) {
    objects.push_back(std::move(object.content));
    library.code_bytes += object.code_bytes;
  }
  const WorkFolder folder;
  objects.push_back(emit::compile_data(folder.write("data", data.joined()), 1, target).content);
  objects.emplace_back(runtime::built_file(target.platform->name, "runtime.o"));
  if (options.kind == LibraryKind::Shared) {
    objects.emplace_back(runtime::built_file(target.platform->name, "runner.o"));
    library.binary = Rope(make_archive({{"model.o", combine(objects, {"main"}), {"main"}}}));
    return;
  }
  std::vector<std::string> exports = exported_names(contents);
  std::vector<std::string> roots;
  roots.reserve(exports.size());
  for (const std::string& name : exports) {
    roots.push_back("kiln_" + name);
  }
  exports.emplace_back("static_arena");
  library.binary =
      Rope(make_archive({with_prefix("model.o", combine(objects, roots), options.prefix, exports),
                         with_prefix("arena.o", static_arena(library.arena_bytes, target),
                                     options.prefix, exports)}));
}

}  // namespace kiln

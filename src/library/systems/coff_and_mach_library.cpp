#include "library/systems/coff_and_mach_library.h"

#include <algorithm>
#include <set>
#include <utility>

#include "emit/llvm/link.h"
#include "emit/llvm/object_files.h"
#include "library/data.h"
#include "library/header.h"
#include "runtime/link_inputs.h"
#include "support/error.h"
#include "support/system/work_folder.h"

namespace kiln {
namespace {

using Objects = std::vector<std::string>;

/// Code reaches its data by offsets of 32 bits, and Windows loads no larger image.
constexpr size_t kMostData = 2'000'000'000;

std::string compile_data(const Contents& contents) {
  const Target& target = contents.levels[0].target();
  const Rope data = make_data(contents);
  if (data.size() > kMostData) {
    fail(
        "a library for {} holds at most 2 GB, but this one would take {} bytes\nhint: try "
        "--optimize size, or a single level",
        target.platform->system, data.size());
  }
  const WorkFolder folder;
  const std::string path = folder.write("data", data.joined());
  return emit::compile_data(path, static_cast<int>(contents.levels.size()), target).content;
}

/// The symbols kiln_NAME in `exports` become PREFIX_NAME. All others that the objects define become
/// PREFIX.NAME, which no C name can equal, and so no other library's either.
void add_prefix(Objects& objects, const Platform& platform, const std::string& prefix,
                const std::vector<std::string>& exports) {
  constexpr std::string_view kRuntimePrefix = "kiln_";
  std::set<std::string> defined;
  for (std::string& object : objects) {
    emit::edit_symbols(object, platform.object_format, [&](const emit::GlobalSymbol& symbol) {
      if (symbol.is_defined) {
        defined.insert(symbol.name);
      }
    });
  }
  for (std::string& object : objects) {
    emit::edit_symbols(object, platform.object_format, [&](emit::GlobalSymbol& symbol) {
      if (std::string& name = symbol.name; defined.contains(name)) {
        name.erase(0, name.starts_with(kRuntimePrefix) ? kRuntimePrefix.size() : 0);
        symbol.is_exported = std::ranges::count(exports, name) > 0;
        name.insert(0, prefix + (symbol.is_exported ? "_" : "."));
      }
    });
  }
}

/// Writes the objects and some stand-ins for the system's libraries, and gives their paths.
std::vector<std::string> write_inputs(const WorkFolder& folder, Objects objects,
                                      const Platform& platform,
                                      const std::vector<std::string>& stand_ins) {
  std::vector<std::string> paths;
  for (const std::string& object : std::exchange(objects, {})) {
    paths.push_back(folder.write(fmt::format("part{}.o", paths.size()), object));
  }
  for (const std::string& name : stand_ins) {
    paths.push_back(folder.write(name, runtime::built_file(platform.name, name)));
  }
  return paths;
}

Rope read_product(const std::string& path) {
  Rope content;
  content.add(map_own_file(path));
  return content;
}

/// The import library takes the DLL's name from the linker's output.
void link_dll(Objects objects, const Platform& platform, const LibraryOptions& options,
              const std::vector<std::string>& exports, CompiledLibrary& library) {
  const WorkFolder folder;
  const std::string output = folder.path(options.file_name);
  const std::string imports = folder.path("imports.lib");
  std::vector<std::string> arguments = write_inputs(
      folder, std::move(objects), platform, {"kernel32.lib", "synchronization.lib", "ucrt.lib"});
  arguments.insert(arguments.end(), {"-dll", "-noentry", "-nodefaultlib", "-opt:ref,noicf",
                                     "-Brepro", "-out:" + output, "-implib:" + imports});
  for (const std::string& name : exports) {
    arguments.push_back(fmt::format("-export:{}_{}", options.prefix, name));
  }
  emit::link_coff(arguments);
  library.binary = read_product(output);
  library.import_library = map_own_file(imports).view;
}

Rope link_dylib(Objects objects, const Platform& platform, const LibraryOptions& options) {
  const WorkFolder folder;
  const std::string output = folder.path("library");
  std::vector<std::string> arguments =
      write_inputs(folder, std::move(objects), platform, {"libSystem.tbd"});
  // The header has room for a longer install name, such as a framework's.
  arguments.insert(arguments.end(), {"-dylib", "-dead_strip", "-no_fixup_chains", "-adhoc_codesign",
                                     "-application_extension", "-headerpad_max_install_names",
                                     "-install_name", "@rpath/" + options.file_name, "-o", output});
  emit::link_mach_o(platform, arguments);
  return read_product(output);
}

}  // namespace

void link_coff_or_mach_library(const Contents& contents, const LibraryOptions& options,
                               std::vector<emit::Object> code, CompiledLibrary& library) {
  const Platform& platform = *contents.levels[0].target().platform;
  if (contents.called_functions().contains("kiln_text_decode_image")) {
    fail(
        "the model decodes images, which a library for {} cannot\n"
        "hint: feed the decoded tensor instead",
        platform.system);
  }
  Objects objects;
  for (emit::Object& object : code) {
    objects.push_back(std::move(object.content));
  }
  objects.emplace_back(runtime::built_file(platform.name, "runtime.o"));
  if (contents.calls_routines()) {
    objects.emplace_back(runtime::built_file(platform.name, "text.o"));
  }
  objects.push_back(compile_data(contents));
  const std::vector<std::string> exports = exported_names(contents);
  add_prefix(objects, platform, options.prefix, exports);

  if (options.kind == LibraryKind::Static) {
    library.binary = emit::archive_objects(objects, platform.object_format);
  } else if (platform.object_format == Platform::ObjectFormat::Coff) {
    link_dll(std::move(objects), platform, options, exports, library);
  } else {
    library.binary = link_dylib(std::move(objects), platform, options);
  }
}

}  // namespace kiln

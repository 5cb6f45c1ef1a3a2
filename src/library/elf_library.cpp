#include "library/elf_library.h"

#include <utility>

#include "emit/llvm/link.h"
#include "library/archive.h"
#include "library/data.h"
#include "library/header.h"
#include "library/insert_data.h"
#include "runtime/link_inputs.h"
#include "support/error.h"
#include "support/system/work_folder.h"

namespace kiln {
namespace {

/// What a shared library must have to load on one of the systems.
struct Conventions {
  std::vector<const char*> libraries;
  std::vector<std::string> arguments;
};

Conventions conventions_of(const Platform& platform, const std::string& file_name) {
  if (platform.system == "android") {
    // Pages have 4 or 16 KB there.
    return {{"libm.so", "libc.so"},
            {"-zmax-page-size=16384", "-zcommon-page-size=16384", "--soname=" + file_name}};
  }
  if (platform.system == "musl") {
    return {{"libc.so"}};
  }
  return {{"libm.so.6", "libpthread.so.0", "libc.so.6"}};
}

/// The linker's arguments, and the files that they name.
class Link {
 public:
  explicit Link(const Contents& contents)
      : contents_(contents), platform_(*contents.levels[0].target().platform) {}

  void add(const emit::Object& object) {
    add_file(fmt::format("part{}.o", arguments_.size()), object.content);
  }

  /// Adds the routines that the code calls, and no others.
  void add_routines() {
    if (!contents_.calls_routines()) {
      return;
    }
    const std::set<std::string> called = contents_.called_functions();
    const std::string output = folder_.path("routines.o");
    std::vector<std::string> arguments{"-r", "--gc-sections", "-o", output,
                                       folder_.write("text.o", built("text.o"))};
    if (called.contains("kiln_text_decode_image")) {
      const std::string_view decoders = runtime::image_decoders(platform_.name);
      if (decoders.empty()) {
        fail(
            "the model decodes images, which kiln can compile only for its own architecture and C "
            "library, and not for {}\nhint: feed the decoded tensor instead",
            platform_.name);
      }
      arguments.push_back(folder_.write("images.o", decoders));
    }
    for (const std::string& name : called) {
      arguments.push_back("--undefined=" + name);
    }
    emit::link(arguments);
    arguments_.push_back(output);
  }

  Rope make_static(const std::string& prefix, const Rope& data) {
    // The program that links it must still reach its own variables, which lie behind the weights.
    constexpr size_t kMostData = 2'000'000'000;
    if (data.size() > kMostData) {
      fail(
          "a static library holds at most 2 GB, but this one would take {} bytes\nhint: make a "
          "shared one, as in -o lib{}.so",
          data.size(), prefix);
    }
    add_data(data.joined());
    add_file("runtime.o", built("runtime.o"));
    arguments_.emplace_back("-r");
    return Rope(make_archive({with_prefix("model.o", run(), prefix, exported_names(contents_))}));
  }

  Rope make_shared(const std::string& prefix, const std::string& file_name, const Rope& data) {
    add_data(kStandInData);
    add_file("runtime.o", built("runtime.o"));
    const Conventions conventions = conventions_of(platform_, file_name);
    for (const char* name : conventions.libraries) {
      add_file(name, built(name));
    }
    arguments_.insert(arguments_.end(), conventions.arguments.begin(), conventions.arguments.end());
    arguments_.insert(arguments_.end(),
                      {"-shared", "--gc-sections", "--hash-style=gnu", "-znoexecstack", "-T"});
    add_file("script", kDataLastScript);
    for (const std::string& name : exported_names(contents_)) {
      arguments_.push_back(fmt::format("--defsym={}_{}=kiln_{}", prefix, name, name));
    }
    return insert_data(run(), data);
  }

 private:
  std::string_view built(std::string_view name) const {
    return runtime::built_file(platform_.name, name);
  }

  void add_file(const std::string& name, std::string_view content) {
    arguments_.push_back(folder_.write(name, content));
  }

  void add_data(std::string_view data) {
    add(emit::compile_data(folder_.write("data", data), static_cast<int>(contents_.levels.size()),
                           contents_.levels[0].target()));
  }

  std::string run() {
    const std::string output = folder_.path("library");
    arguments_.insert(arguments_.end(), {"-o", output});
    emit::link(arguments_);
    return std::string(map_own_file(output).view);
  }

  const Contents& contents_;
  const Platform& platform_;
  WorkFolder folder_;
  std::vector<std::string> arguments_;
};

}  // namespace

Rope link_elf_library(const Contents& contents, const LibraryOptions& options,
                      std::vector<emit::Object> objects) {
  Link link(contents);
  for (const emit::Object& object : std::exchange(objects, {})) {
    link.add(object);
  }
  link.add_routines();
  const Rope data = make_data(contents);
  return options.kind == LibraryKind::Static
             ? link.make_static(options.prefix, data)
             : link.make_shared(options.prefix, options.file_name, data);
}

}  // namespace kiln

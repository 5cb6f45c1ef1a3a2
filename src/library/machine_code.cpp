#include "library/machine_code.h"

#include <utility>

#include "emit/llvm/link.h"
#include "emit/llvm/object.h"
#include "library/archive.h"
#include "library/data.h"
#include "library/header.h"
#include "library/insert_data.h"
#include "runtime/link_inputs.h"
#include "support/error.h"
#include "support/system/work_folder.h"

namespace kiln {
namespace {

/// The linker's arguments, and the files that they name.
class Link {
 public:
  explicit Link(const Contents& contents)
      : contents_(contents),
        build_(runtime::build_for(contents.levels[0].target().platform->name)) {}

  void add(const emit::Object& object) {
    add_file(fmt::format("part{}.o", arguments_.size()), object.content);
  }

  /// Adds the routines that the code calls, and no others.
  void add_routines() {
    const std::set<std::string> called = contents_.called_functions();
    if (!called.contains("kiln_begin_text")) {
      return;
    }
    const std::string output = folder_.path("routines.o");
    std::vector<std::string> arguments{"-r", "--gc-sections", "-o", output,
                                       folder_.write("text.o", build_.text)};
    if (called.contains("kiln_text_decode_image")) {
      if (build_.images.empty()) {
        fail(
            "the model decodes images, which kiln can compile only for its own architecture\n"
            "hint: compile it on {}, or feed the decoded tensor instead",
            build_.platform);
      }
      arguments.push_back(folder_.write("images.o", build_.images));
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
    add_file(build_.link_inputs[0].name, build_.link_inputs[0].content);
    arguments_.emplace_back("-r");
    return Rope(make_archive(run(), prefix, exported_names(contents_)));
  }

  Rope make_shared(const std::string& prefix, const Rope& data) {
    add_data(kStandInData);
    for (const runtime::LinkInput& input : build_.link_inputs) {
      add_file(input.name, input.content);
    }
    arguments_.insert(arguments_.end(),
                      {"-shared", "--gc-sections", "--hash-style=gnu", "-znoexecstack", "-T"});
    add_file("script", kDataLastScript);
    for (const std::string& name : exported_names(contents_)) {
      arguments_.push_back(fmt::format("--defsym={}_{}=kiln_{}", prefix, name, name));
    }
    return insert_data(run(), data);
  }

 private:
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
  runtime::Build build_;
  WorkFolder folder_;
  std::vector<std::string> arguments_;
};

}  // namespace

void make_machine_code(const Contents& contents, const LibraryOptions& options,
                       CompiledLibrary& library) {
  const Rope data = make_data(contents);
  std::vector<emit::Object> objects;
  for (int number = 0; number < std::ssize(contents.levels); ++number) {
    const Level& level = contents.levels[number];
    std::ranges::move(emit::compile_code(level.program.module, level.target(), number),
                      std::back_inserter(objects));
  }
  Link link(contents);
  for (const emit::Object& object : std::exchange(objects, {})) {
    link.add(object);
    library.code_bytes += object.code_bytes;
  }
  link.add_routines();
  library.binary = options.kind == LibraryKind::Static ? link.make_static(options.prefix, data)
                                                       : link.make_shared(options.prefix, data);
}

}  // namespace kiln

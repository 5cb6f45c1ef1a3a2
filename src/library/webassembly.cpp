#include "library/webassembly.h"

#include <algorithm>
#include <array>

#include "emit/llvm/link.h"
#include "emit/llvm/object.h"
#include "library/data.h"
#include "library/javascript.h"
#include "library/memory_limits.h"
#include "runtime/link_inputs.h"
#include "support/error.h"
#include "support/system/work_folder.h"

namespace kiln {
namespace {

constexpr int64_t kStackBytes = 4 << 20;
/// V8 compiles no larger module.
constexpr int64_t kMostFileBytes = 1 << 30;
/// So that every address is a positive number in JavaScript. os/webassembly.c grows no further.
constexpr int64_t kMostMemoryBytes = int64_t{1} << 31;

/// The functions of the C library that the loader supplies, from JavaScript's Math.
constexpr auto kImports = std::to_array<std::string_view>(
    {"acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "exp", "expm1",
     "fmod", "log", "log1p", "pow", "sin", "sinh", "tan", "tanh"});

/// One name to a line. Throws Error if the code calls what neither the runtime nor the loader has.
std::string list_imports(const Contents& contents) {
  std::string names;
  for (const std::string& name : contents.called_functions()) {
    if (name == "kiln_begin_text") {
      fail(
          "WebAssembly cannot run this model, which works on strings or on a table that changes\n"
          "hint: compile a library or C source, or feed the tensors after those ops");
    }
    if (name.starts_with("kiln_")) {
      continue;
    }
    const auto is_it = [&](std::string_view known) {
      return name == known || name == fmt::format("{}f", known);
    };
    if (std::ranges::none_of(kImports, is_it)) {
      fail("WebAssembly cannot run this model, which needs '{}' in float64", name);
    }
    names += name + "\n";
  }
  return names;
}

void refuse_strings(const Contents& contents) {
  for (const plan::Plan& plan : contents.signatures()) {
    for (const auto* ports : {&plan.inputs, &plan.outputs}) {
      for (const plan::Port& port : *ports) {
        if (port.type.dtype == DType::String) {
          fail("WebAssembly cannot run this model, since '{}' holds strings", port.name);
        }
      }
    }
  }
}

void require_room(const Contents& contents, int64_t data_bytes) {
  const int64_t working = tensor_bytes(contents) + kStackBytes;
  if (data_bytes + working > kMostMemoryBytes) {
    fail(
        "a WebAssembly module has 2 GB of memory, but the model needs {} bytes for weights and {} "
        "for tensors\nhint: try --optimize size, or smaller shapes",
        data_bytes, working);
  }
}

/// Seven bits to a byte, the lowest first.
std::string encode_number(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) {
    bytes += static_cast<char>(number | 0x80);
  }
  return bytes + static_cast<char>(number);
}

void add_section(Rope& module, const std::string& name, const Rope& content) {
  const std::string title = encode_number(name.size()) + name;
  module.add(Rope('\0' + encode_number(title.size() + content.size()) + title));
  module.add(content);
}

Rope link_module(const loops::Module& code, const Target& target, const std::string& imports,
                 int64_t data_bytes) {
  const WorkFolder folder;
  const std::string output = folder.path("module");
  std::vector<std::string> arguments{
      "--no-entry",
      "--strip-debug",
      "--compress-relocations",
      fmt::format("--global-base={}", emit::kLowestAddress),
      fmt::format("-zstack-size={}", kStackBytes),
      "--allow-undefined-file=" + folder.write("imports", imports),
      folder.write("runtime.o", runtime::webassembly_parts().object),
      folder.write("data.o", emit::compile_empty_data(data_bytes, target).content),
      "-o",
      output};
  for (const char* name : {"entry0", "data", "open", "arena", "scratch", "reset", "os_allocate"}) {
    arguments.push_back(fmt::format("--export=kiln_{}", name));
  }
  for (const emit::Object& object : emit::compile_code(code, target, 0)) {
    arguments.push_back(folder.write(fmt::format("part{}.o", arguments.size()), object.content));
  }
  emit::link_webassembly(arguments);
  return Rope(std::string(map_own_file(output).view));
}

}  // namespace

bool is_webassembly(const Target& target) {
  return target.platform->object_format == Platform::ObjectFormat::WebAssembly;
}

void make_webassembly(const Contents& contents, CompiledLibrary& library) {
  const Level& level = contents.levels.front();
  if (!level.program.timed.empty()) {
    fail("WebAssembly does not time its kernels\nhint: use the engine's own profiler");
  }
  const std::string imports = list_imports(contents);
  const Rope data = make_data(contents);
  const auto data_bytes = static_cast<int64_t>(data.size());
  refuse_strings(contents);
  require_room(contents, data_bytes);

  const Target strict = level.target().strict();
  Rope module = link_module(level.program.module, strict, imports, data_bytes);
  if (strict.features != level.target().features) {
    add_section(module, "kiln.relaxed",
                link_module(level.program.module, level.target(), imports, data_bytes));
  }
  library.code_bytes = static_cast<int64_t>(module.size());
  add_section(module, "kiln.description", Rope(describe_for_loader(contents)));
  add_section(module, "kiln.data", data);
  if (module.size() > kMostFileBytes) {
    fail(
        "a WebAssembly module holds at most 1 GB, but this one would take {} bytes\nhint: try "
        "--optimize size",
        module.size());
  }
  library.binary = std::move(module);
}

}  // namespace kiln

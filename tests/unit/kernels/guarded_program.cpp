#include "guarded_program.h"

#include <algorithm>
#include <cstring>

#include "emit/c/printer.h"
#include "emit/llvm/link.h"
#include "emit/llvm/object.h"
#include "support/error.h"
#include "support/system/child_process.h"
#include "support/system/file.h"
#include "support/system/shell.h"
#include "target/cortex_m.h"
#include "target/find_target.h"

namespace kiln {
namespace {

constexpr const char* kOpening = R"(
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <stdlib.h>
#include <unistd.h>
#define KILN_HELPER static inline
#define KILN_KERNEL static
)";

constexpr const char* kDeclaration = R"(
int32_t kiln_entry0(int64_t, int64_t, char*, int64_t, char*, char*, char*);
#define kiln_entry kiln_entry0
)";

constexpr const char* kOnLinux = R"(
#include <sys/mman.h>
static char* guarded(size_t bytes, int is_at_end) {
  const size_t page = sysconf(_SC_PAGESIZE), room = (bytes + page - 1) / page * page;
  char* start = (char*)mmap(0, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
  mprotect(start, room, PROT_READ | PROT_WRITE);
  return is_at_end ? start + room - bytes : start;
}
)";

/// A board has no pages, so the two copies of a buffer lie between different bytes instead.
constexpr const char* kOnBoard = R"(
static char* guarded(size_t bytes, int is_at_end) {
  return (char*)memset(malloc(bytes + 128), is_at_end ? 0x55 : 0xFF, bytes + 128) + 64;
}
#define fread(to, bytes, count, file) (read(0, to, bytes) == (int)(bytes))
#define fwrite(from, bytes, count, file) write(1, from, bytes)
)";

/// Reads a number, three sizes and two inputs for each call, and writes its output.
constexpr const char* kMain = R"(
int main(void) {
#ifdef __x86_64__
  syscall(158, 0x1023, 18);  // Asks for the tile registers, where there are any.
#endif
  for (int64_t head[4]; fread(head, sizeof(head), 1, stdin) == 1;) {
    char* places[2][3];
    for (int side = 0; side < 2; ++side) {
      for (int i = 0; i < 3; ++i) places[side][i] = guarded(head[i + 1], side);
    }
    for (int i = 0; i < 2; ++i) {
      if (fread(places[0][i], head[i + 1], 1, stdin) != 1) return 1;
      memcpy(places[1][i], places[0][i], head[i + 1]);
    }
    for (int side = 0; side < 2; ++side) {
      static _Alignas(64) char scratch[1 << 16];
      kiln_entry(0, 1, scratch, head[0], places[side][0], places[side][1], places[side][2]);
    }
    if (memcmp(places[0][2], places[1][2], head[3]) != 0) return 2;
    fwrite(places[0][2], head[3], 1, stdout);
  }
  return 0;
}
)";

/// The same for WebAssembly, whose one guard is the end of its memory. Each buffer lies there in
/// turn.
constexpr const char* kScript = R"(
const fs = require("fs");
const code = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync("module"))).exports;
const room = 1 << 20;
const scratch = code.memory.grow(4 * room >> 16) << 16;
const memory = Buffer.from(code.memory.buffer);
const input = fs.readFileSync(0);
for (let at = 0; at < input.length;) {
  const take = (count) => input.subarray(at, at += count);
  const [number, ...sizes] = [0, 1, 2, 3].map(() => Number(take(8).readBigInt64LE()));
  const operands = [take(sizes[0]), take(sizes[1])];
  const results = sizes.map((_, last) => {
    const places = sizes.map((size, i) => scratch + room * (2 + (i + 2 - last) % 3) - size);
    operands.forEach((bytes, i) => memory.set(bytes, places[i]));
    code.kiln_entry0(0n, 1n, scratch, BigInt(number), ...places);
    return Buffer.from(memory.subarray(places[2], places[2] + sizes[2]));
  });
  if (results.some((result) => !result.equals(results[0]))) process.exit(2);
  fs.writeSync(1, results[0]);
}
)";

void run_in(const WorkFolder& folder, const std::string& command) {
  ChildProcess({"/bin/sh", "-c", R"(cd "$0" && )" + command, folder.path("")}).finish();
}

/// Their names, each after a space.
std::string write_objects(const WorkFolder& folder, const loops::Module& module,
                          const Target& target) {
  std::string names;
  for (const emit::Object& object : emit::compile_code(module, target, 0)) {
    const std::string name = fmt::format("part{}.o", names.size());
    folder.write(name, object.content);
    names += " " + name;
  }
  return names;
}

}  // namespace

bool can_run(const Target& target) {
  const Target host = find_target("host");
  const auto is_at_hand = [&](std::string_view feature) { return host.has(feature); };
  return target.platform == host.platform ? std::ranges::all_of(target.features, is_at_hand)
                                          : target.platform != &kLinuxOnX86;
}

std::string disassemble(const loops::Module& module, const Target& target) {
  if (target.platform == &kPortableC) {
    return "";
  }
  const WorkFolder folder;
  run_in(folder, "llvm-objdump-19 -d" + write_objects(folder, module, target) + " >code.txt");
  return std::string(read_file(folder.path("code.txt")).view);
}

GuardedProgram::GuardedProgram(const loops::Module& module, const Target& target) {
  if (target.platform == &kWebAssembly) {
    // Debian's Node lacks relaxed SIMD, which tests/ship runs in Chromium.
    std::vector<std::string> arguments{"--no-entry", "--export=kiln_entry0", "-o",
                                       folder_.path("module")};
    for (const emit::Object& object : emit::compile_code(module, target.strict(), 0)) {
      arguments.push_back(folder_.write(fmt::format("part{}.o", arguments.size()), object.content));
    }
    emit::link_webassembly(arguments);
    folder_.write("program", kScript);
    runner_ = "node";
    return;
  }
  if (is_microcontroller(target)) {
    const std::string folder = KILN_EXAMPLES "/cortex-m4/";
    folder_.write("main.c", std::string(kOpening) + kDeclaration + kOnBoard + kMain);
    run_in(folder_, fmt::format("arm-none-eabi-gcc -mcpu={} -mthumb -mfloat-abi={} -c main.c && ar "
                                "rcs program main.o{}",
                                target.tuning, target.has("dsp") ? "hard" : "soft",
                                write_objects(folder_, module, target)));
    runner_ = fmt::format("{} {}", shell_word(folder + "emulate"), target.tuning);
    return;
  }
  const bool is_c = target.platform == &kPortableC;
  std::string compiler = "cc";
  if (!is_c && target.platform != find_target("host").platform) {
    const std::string_view name = target.platform->name;
    compiler = fmt::format("clang-19 --target={} -fuse-ld=lld -static", name);
    runner_ = fmt::format("qemu-{}{}", name.substr(0, name.find('-')),
                          target.has("v") ? " -cpu rv64,v=true,vext_spec=v1.0" : "");
  }
  folder_.write("main.c",
                kOpening + (is_c ? emit::print_c(module) : kDeclaration) + kOnLinux + kMain);
  run_in(folder_, compiler + " -o program main.c -lm" +
                      (is_c ? "" : write_objects(folder_, module, target)));
}

void GuardedProgram::run(std::vector<Call>& calls) const {
  std::string input;
  const auto append = [&](const void* data, size_t bytes) {
    input.append(static_cast<const char*>(data), bytes);
  };
  for (const auto& [number, left, right, output] : calls) {
    for (const uint64_t word :
         {static_cast<uint64_t>(number), left.byte_size(), right.byte_size(), output.byte_size()}) {
      append(&word, sizeof(word));
    }
    append(left.data(), left.byte_size());
    append(right.data(), right.byte_size());
  }
  folder_.write("input", input);
  run_in(folder_, runner_ + " ./program <input >output");
  const Bytes results = read_file(folder_.path("output"));
  std::string_view rest = results.view;
  for (Call& call : calls) {
    expect(rest.size() >= call.output.byte_size(), "every call has given its output");
    std::memcpy(call.output.data(), rest.data(), call.output.byte_size());
    rest.remove_prefix(call.output.byte_size());
  }
}

}  // namespace kiln

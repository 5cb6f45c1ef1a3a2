#pragma once

#include <cstdint>
#include <string_view>

namespace kiln {

/// A family of instruction sets. Portable stands for whatever a C compiler builds for.
enum class Architecture : uint8_t { X86, Arm, WebAssembly, Portable };

/// What a library has to fit in with, whichever processor of the family runs it.
struct Platform {
  enum class ObjectFormat : uint8_t { Elf, WebAssembly, CSource };
  /// How an idle thread sleeps. Never, where there are no threads.
  enum class Waiting : uint8_t { Futex, Never };

  /// Names its build of the runtime, and Debian's folder for its C library.
  std::string_view name;
  Architecture architecture;
  /// LLVM's names for it, and for its processor that has no optional features.
  std::string_view triple;
  std::string_view plainest_cpu;
  ObjectFormat object_format;
  /// For C source, the most that a pointer may take.
  int pointer_bytes;
  Waiting waiting;
};

inline constexpr Platform kLinuxOnX86{.name = "x86_64-linux-gnu",
                                      .architecture = Architecture::X86,
                                      .triple = "x86_64-unknown-linux-gnu",
                                      .plainest_cpu = "x86-64",
                                      .object_format = Platform::ObjectFormat::Elf,
                                      .pointer_bytes = 8,
                                      .waiting = Platform::Waiting::Futex};

inline constexpr Platform kLinuxOnArm{.name = "aarch64-linux-gnu",
                                      .architecture = Architecture::Arm,
                                      .triple = "aarch64-unknown-linux-gnu",
                                      .plainest_cpu = "generic",
                                      .object_format = Platform::ObjectFormat::Elf,
                                      .pointer_bytes = 8,
                                      .waiting = Platform::Waiting::Futex};

inline constexpr Platform kWebAssembly{.name = "wasm32",
                                       .architecture = Architecture::WebAssembly,
                                       .triple = "wasm32-unknown-unknown",
                                       .plainest_cpu = "mvp",
                                       .object_format = Platform::ObjectFormat::WebAssembly,
                                       .pointer_bytes = 4,
                                       .waiting = Platform::Waiting::Never};

inline constexpr Platform kPortableC{.name = "c",
                                     .architecture = Architecture::Portable,
                                     .object_format = Platform::ObjectFormat::CSource,
                                     .pointer_bytes = 8,
                                     .waiting = Platform::Waiting::Never};

}  // namespace kiln

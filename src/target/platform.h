#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace kiln {

/// A family of instruction sets. Arm is that of 64 bits, and Portable stands for whatever a C
/// compiler builds for.
enum class Architecture : uint8_t { X86, Arm, Armv7, CortexM, RiscV, WebAssembly, Portable };

/// What a library has to fit in with, whichever processor of the family runs it.
struct Platform {
  enum class ObjectFormat : uint8_t { Elf, Coff, MachO, WebAssembly, CSource };

  /// Names its build of the runtime, and on Linux Debian's folder for its C library.
  std::string_view name;
  /// As a target names it, before the colon. Empty where there is no operating system.
  std::string_view system;
  Architecture architecture;
  ObjectFormat object_format;
  /// For C source, the most that a pointer may take.
  int pointer_bytes;
  /// LLVM's names for it, for its processor that has no optional features, and for its calling
  /// convention where the triple leaves that open.
  std::string_view triple;
  std::string_view plainest_cpu;
  std::string_view abi;
  /// What the system's name alone stands for, in one of its rows.
  std::string_view usual_levels;

  bool has_system() const { return !system.empty(); }
};

/// The rows for musl and Android, and those for Windows and Apple's systems.
std::span<const Platform> other_elf_platforms();
std::span<const Platform> coff_and_mach_platforms();

// Those that processors have unless a target names another system.
extern const Platform kLinuxOnX86;
extern const Platform kLinuxOnArm;
extern const Platform kLinuxOnArmv7;
extern const Platform kLinuxOnRiscV;
extern const Platform kWebAssembly;
extern const Platform kPortableC;

}  // namespace kiln

#include <array>

#include "target/platform.h"

namespace kiln {

std::span<const Platform> coff_and_mach_platforms() {
  using enum Architecture;
  constexpr auto kCoff = Platform::ObjectFormat::Coff;
  constexpr auto kMachO = Platform::ObjectFormat::MachO;
  // Apple's systems tell a processor's features from macOS 12 and iOS 15 on.
  // clang-format off
  static constexpr auto kRows = std::to_array<Platform>({
      {"x86_64-windows", "windows", X86, kCoff, 8,
       "x86_64-pc-windows-msvc", "x86-64", "", "x86-64-v2,x86-64-v3,x86-64-v4"},
      {"arm64-macos", "macos", Arm, kMachO, 8,
       "arm64-apple-macos12.0", "generic", "", "aarch64+dotprod,aarch64+i8mm"},
      {"x86_64-macos", "macos", X86, kMachO, 8,
       "x86_64-apple-macos12.0", "x86-64"},
      {"arm64-ios", "ios", Arm, kMachO, 8,
       "arm64-apple-ios15.0", "generic", "", "aarch64,aarch64+dotprod"},
  });
  // clang-format on
  return kRows;
}

}  // namespace kiln

#include <array>

#include "target/platform.h"

namespace kiln {

std::span<const Platform> other_elf_platforms() {
  using enum Architecture;
  constexpr auto kElf = Platform::ObjectFormat::Elf;
  // Android's loader reads GNU's hash tables from API level 23 on.
  // clang-format off
  static constexpr auto kRows = std::to_array<Platform>({
      {"x86_64-linux-musl", "musl", X86, kElf, 8,
       "x86_64-unknown-linux-musl", "x86-64", "", "x86-64-v2,x86-64-v3,x86-64-v4"},
      {"aarch64-linux-musl", "musl", Arm, kElf, 8,
       "aarch64-unknown-linux-musl", "generic"},
      {"arm-linux-musleabihf", "musl", Armv7, kElf, 4,
       "armv7a-unknown-linux-musleabihf", "generic"},
      {"riscv64-linux-musl", "musl", RiscV, kElf, 8,
       "riscv64-unknown-linux-musl", "generic-rv64", "lp64d"},
      {"aarch64-linux-android", "android", Arm, kElf, 8,
       "aarch64-unknown-linux-android23", "generic", "", "aarch64,aarch64+dotprod,aarch64+i8mm"},
      {"arm-linux-androideabi", "android", Armv7, kElf, 4,
       "armv7a-unknown-linux-androideabi23", "generic"},
      {"x86_64-linux-android", "android", X86, kElf, 8,
       "x86_64-unknown-linux-android23", "x86-64"},
  });
  // clang-format on
  return kRows;
}

}  // namespace kiln

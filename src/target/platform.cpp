#include "target/platform.h"

namespace kiln {

using enum Architecture;
using Format = Platform::ObjectFormat;

// clang-format off
const Platform kLinuxOnX86{"x86_64-linux-gnu", "linux", X86, Format::Elf, 8,
                           "x86_64-unknown-linux-gnu", "x86-64"};
const Platform kLinuxOnArm{"aarch64-linux-gnu", "linux", Arm, Format::Elf, 8,
                           "aarch64-unknown-linux-gnu", "generic"};
const Platform kLinuxOnArmv7{"arm-linux-gnueabihf", "linux", Armv7, Format::Elf, 4,
                             "armv7a-unknown-linux-gnueabihf", "generic"};
const Platform kLinuxOnRiscV{"riscv64-linux-gnu", "linux", RiscV, Format::Elf, 8,
                             "riscv64-unknown-linux-gnu", "generic-rv64", "lp64d"};
const Platform kWebAssembly{"wasm32", "", WebAssembly, Format::WebAssembly, 4,
                            "wasm32-unknown-unknown", "mvp"};
const Platform kPortableC{"c", "", Portable, Format::CSource, 8};
// clang-format on

}  // namespace kiln

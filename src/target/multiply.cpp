#include "target/multiply.h"

#include <array>

namespace kiln {
namespace {

using enum Architecture;
using enum Multiply::Form;

constexpr Multiply::Types kFloats{DType::Float32, DType::Float32, DType::Float32};
constexpr Multiply::Types kWords{DType::Int16, DType::Int16, DType::Int32};
constexpr Multiply::Types kSignedBytes{DType::Int8, DType::Int8, DType::Int32};
constexpr Multiply::Types kMixedBytes{DType::UInt8, DType::Int8, DType::Int32};
constexpr Multiply::Types kSignedNibbles{DType::Int8, DType::Int8, DType::Int16};
constexpr Multiply::Types kMixedNibbles{DType::UInt8, DType::Int8, DType::Int16};
constexpr Multiply::Types kBrainFloats{DType::BFloat16, DType::BFloat16, DType::Float32};

/// A Zen 4 does twice the work of its FMA with this, and Intel's cores no more than theirs.
constexpr Multiply::Cost kBrainDot{.cycles = 0.625, .latency = 8};
/// 16 cycles at best. This fits whole products that were timed on an Emerald Rapids Xeon.
constexpr Multiply::Cost kTileUnit{.cycles = 26, .latency = 52};
/// Four times the products of an FMA. Taken to be twice as fast, for it has not been timed.
constexpr Multiply::Cost kBrainBlocks{.cycles = 1, .latency = 6};

/// The addition competes with the multiplication for ports. A Zen 3 does 1.6 pairs a cycle.
constexpr Multiply::Cost kTwoInstructions{.cycles = 0.625, .registers = 1};

// Each row is its name, architecture, feature and example; then its types, lanes and depth; then
// how it is spelled, and any unusual cost. tests/unit/kernels runs each against a plain loop.
// clang-format off
constexpr auto kRows = std::to_array<Multiply>({
    {"AVX-512 FMA", X86, "avx512f", "x86-64-v4",
     kFloats, 16, 1, "vfmadd"},
    {"256-bit FMA", X86, "fma", "x86-64-v3",
     kFloats, 8, 1, "vfmadd"},
    {"SSE multiply and add", X86, "", "x86-64-v2",
     kFloats, 4, 1, "mulps"},
    {"AMX bfloat16", X86, "amx-bf16", "sapphirerapids",
     kBrainFloats, 16, 2, "tdpbf16ps", Tiles, "", kTileUnit, 16},
    {"AMX int8", X86, "amx-int8", "sapphirerapids",
     kMixedBytes, 16, 4, "tdpbusd", Tiles, "", kTileUnit, 16},
    {"AVX-512 bfloat16", X86, "avx512bf16", "znver4",
     kBrainFloats, 16, 2, "vdpbf16ps", Accumulating, "llvm.x86.avx512bf16.dpbf16ps.512", kBrainDot},
    {"AVX-512 VNNI", X86, "avx512vnni", "cascadelake",
     kMixedBytes, 16, 4, "vpdpbusd", AccumulatingLanes, "llvm.x86.avx512.vpdpbusd.512"},
    {"AVX-VNNI", X86, "avxvnni", "alderlake",
     kMixedBytes, 8, 4, "vpdpbusd", AccumulatingLanes, "llvm.x86.avx512.vpdpbusd.256"},
    {"AVX-512 16-bit VNNI", X86, "avx512vnni", "cascadelake",
     kWords, 16, 2, "vpdpwssd", AccumulatingLanes, "llvm.x86.avx512.vpdpwssd.512"},
    {"16-bit AVX-VNNI", X86, "avxvnni", "alderlake",
     kWords, 8, 2, "vpdpwssd", AccumulatingLanes, "llvm.x86.avx512.vpdpwssd.256"},
    {"AVX-512 16-bit multiply-add", X86, "avx512bw", "x86-64-v4",
     kWords, 16, 2, "vpmaddwd", Products, "llvm.x86.avx512.pmaddw.d.512", kTwoInstructions},
    {"AVX2 16-bit multiply-add", X86, "avx2", "x86-64-v3",
     kWords, 8, 2, "vpmaddwd", Products, "llvm.x86.avx2.pmadd.wd", kTwoInstructions},
    {"SSE2 16-bit multiply-add", X86, "", "x86-64-v2",
     kWords, 4, 2, "pmaddwd", Products, "llvm.x86.sse2.pmadd.wd", kTwoInstructions},
    {"AVX-512 8-bit multiply-add", X86, "avx512bw", "x86-64-v4",
     kMixedNibbles, 32, 2, "vpmaddubsw", Products, "llvm.x86.avx512.pmaddubs.w.512",
     kTwoInstructions},
    {"AVX2 8-bit multiply-add", X86, "avx2", "x86-64-v3",
     kMixedNibbles, 16, 2, "vpmaddubsw", Products, "llvm.x86.avx2.pmadd.ub.sw", kTwoInstructions},
    {"SSSE3 8-bit multiply-add", X86, "ssse3", "x86-64-v2",
     kMixedNibbles, 8, 2, "pmaddubsw", Products, "llvm.x86.ssse3.pmadd.ub.sw.128",
     kTwoInstructions},
    {"SSE2 8-bit arithmetic", X86, "", "x86-64",
     kSignedNibbles, 8, 2, "pmullw"},

    {"NEON FMA", Arm, "neon", "aarch64",
     kFloats, 4, 1, "fmla"},
    {"NEON bfloat16 matrices", Arm, "bf16", "aarch64+bf16",
     kBrainFloats, 4, 4, "bfmmla", Blocks, "llvm.aarch64.neon.bfmmla", kBrainBlocks},
    {"NEON int8 matrices", Arm, "i8mm", "aarch64+i8mm",
     kSignedBytes, 4, 8, "smmla", Blocks, "llvm.aarch64.neon.smmla.v4i32.v16i8"},
    {"NEON dot product", Arm, "dotprod", "aarch64+dotprod",
     kSignedBytes, 4, 4, "sdot", Accumulating, "llvm.aarch64.neon.sdot.v4i32.v16i8"},
    {"NEON 16-bit multiply-add", Arm, "neon", "aarch64",
     kWords, 4, 1, "smlal", Products, "llvm.aarch64.neon.smull.v4i32"},
    {"NEON 8-bit multiply-add", Arm, "neon", "aarch64",
     kSignedNibbles, 8, 2, "smull"},

    {"Helium FMA", CortexM, "mve.fp", "cortex-m55",
     kFloats, 4, 1, "vfma.f32"},
    {"Helium 8-bit dot product", CortexM, "mve.fp", "cortex-m55",
     kSignedBytes, 4, 16, "vmlava.s8", Columns},
    {"Helium 16-bit dot product", CortexM, "mve.fp", "cortex-m55",
     kWords, 4, 8, "vmlava.s16", Columns},
    {"Helium 8-bit arithmetic", CortexM, "mve.fp", "cortex-m55",
     kSignedNibbles, 8, 2, "vmul"},
    {"DSP multiply-add of widened bytes", CortexM, "dsp", "cortex-m4",
     kSignedBytes, 2, 4, "smlad", Columns},
    {"DSP 16-bit multiply-add", CortexM, "dsp", "cortex-m4",
     kWords, 2, 2, "smlad", Columns},
    {"Thumb 8-bit arithmetic", CortexM, "", "cortex-m0plus",
     kSignedBytes, 2, 1, "muls", Columns},
    {"Thumb 16-bit arithmetic", CortexM, "", "cortex-m0plus",
     kWords, 2, 1, "muls", Columns},
    {"Thumb 8-bit arithmetic for narrow weights", CortexM, "", "cortex-m0plus",
     kSignedNibbles, 4, 2, "muls"},

    {"ARMv7 multiply and add", Armv7, "neon", "armv7",
     kFloats, 4, 1, "vmla.f32"},
    {"ARMv7 16-bit multiply-add", Armv7, "neon", "armv7",
     kWords, 4, 1, "vmlal.s16", Products, "llvm.arm.neon.vmulls.v4i32"},
    {"ARMv7 8-bit multiply-add", Armv7, "neon", "armv7",
     kSignedNibbles, 8, 2, "vmull.s8"},

    {"RISC-V vector FMA", RiscV, "v", "riscv64+v",
     kFloats, 8, 1, "vfma"},
    {"RISC-V 16-bit vector multiply-add", RiscV, "v", "riscv64+v",
     kWords, 8, 1, "vwmacc"},
    {"RISC-V 8-bit vector arithmetic", RiscV, "v", "riscv64+v",
     kSignedNibbles, 16, 2, "vwmul"},
    {"RISC-V FMA", RiscV, "", "riscv64",
     kFloats, 2, 1, "fmadd.s"},
    {"RISC-V 16-bit arithmetic", RiscV, "", "riscv64",
     kWords, 2, 1, "mul"},
    {"RISC-V 8-bit arithmetic", RiscV, "", "riscv64",
     kSignedNibbles, 4, 2, "mul"},

    {"WebAssembly relaxed multiply-add", WebAssembly, "relaxed-simd", "wasm32+relaxed",
     kFloats, 4, 1, "fd 85 02"},  // f32x4.relaxed_madd, which LLVM 19 cannot disassemble.
    {"WebAssembly multiply and add", WebAssembly, "", "wasm32",
     kFloats, 4, 1, "f32x4.mul"},
    {"WebAssembly 16-bit dot product", WebAssembly, "", "wasm32",
     kWords, 4, 2, "i32x4.dot_i16x8_s", Products, "llvm.wasm.dot", kTwoInstructions},
    {"WebAssembly 8-bit arithmetic", WebAssembly, "", "wasm32",
     kSignedNibbles, 8, 2, "i16x8.mul"},

    // Dots of signed bytes keep 8-bit weights and activations as they are.
    {"C floats", Portable, "", "", kFloats, 2, 1},
    {"C bytes", Portable, "", "", kSignedBytes, 2, 4},
    {"C 16-bit integers", Portable, "", "", kWords, 2, 2},
});
// clang-format on

}  // namespace

std::span<const Multiply> multiply_instructions() {
  return kRows;
}

}  // namespace kiln

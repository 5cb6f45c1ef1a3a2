#include "target/cpu_needs.h"

#include <array>

namespace kiln {
namespace {

struct FeatureBits {
  const char* name;
  uint32_t kiln_cpu_needs::* word;
  uint32_t bits;
};

constexpr auto kFeatureBits = std::to_array<FeatureBits>({
    {"sse3", &kiln_cpu_needs::leaf1_ecx, 1U << 0},
    {"ssse3", &kiln_cpu_needs::leaf1_ecx, 1U << 9},
    {"fma", &kiln_cpu_needs::leaf1_ecx, 1U << 12},
    {"sse4.1", &kiln_cpu_needs::leaf1_ecx, 1U << 19},
    {"sse4.2", &kiln_cpu_needs::leaf1_ecx, 1U << 20},
    {"popcnt", &kiln_cpu_needs::leaf1_ecx, 1U << 23},
    {"avx", &kiln_cpu_needs::leaf1_ecx, 3U << 27},  // With OSXSAVE.
    {"avx", &kiln_cpu_needs::saved_registers, 0x06},
    {"bmi", &kiln_cpu_needs::leaf7_ebx, 1U << 3},
    {"avx2", &kiln_cpu_needs::leaf7_ebx, 1U << 5},
    {"bmi2", &kiln_cpu_needs::leaf7_ebx, 1U << 8},
    {"avx512f", &kiln_cpu_needs::leaf7_ebx, 1U << 16},
    {"avx512f", &kiln_cpu_needs::saved_registers, 0xE0},
    {"avx512dq", &kiln_cpu_needs::leaf7_ebx, 1U << 17},
    {"avx512cd", &kiln_cpu_needs::leaf7_ebx, 1U << 28},
    {"avx512bw", &kiln_cpu_needs::leaf7_ebx, 1U << 30},
    {"avx512vl", &kiln_cpu_needs::leaf7_ebx, 1U << 31},
    {"avx512vbmi", &kiln_cpu_needs::leaf7_ecx, 1U << 1},
    {"avx512vnni", &kiln_cpu_needs::leaf7_ecx, 1U << 11},
    {"avxvnni", &kiln_cpu_needs::leaf7_1_eax, 1U << 4},
    {"avx512bf16", &kiln_cpu_needs::leaf7_1_eax, 1U << 5},
    {"amx-bf16", &kiln_cpu_needs::leaf7_edx, 1U << 22},
    {"amx-tile", &kiln_cpu_needs::leaf7_edx, 1U << 24},
    {"amx-tile", &kiln_cpu_needs::saved_registers, 3U << 17},
    {"amx-tile", &kiln_cpu_needs::granted_state, kTileState},
    {"amx-int8", &kiln_cpu_needs::leaf7_edx, 1U << 25},
    {"dotprod", &kiln_cpu_needs::arm_capabilities, 1U << 20},
    {"i8mm", &kiln_cpu_needs::arm_capabilities2, 1U << 13},
    {"bf16", &kiln_cpu_needs::arm_capabilities2, 1U << 14},
    {"v", &kiln_cpu_needs::riscv_extensions, 1U << ('v' - 'a')},
});

}  // namespace

kiln_cpu_needs cpu_needs(const Target& target) {
  kiln_cpu_needs needs{};
  for (const FeatureBits& feature : kFeatureBits) {
    needs.*feature.word |= target.has(feature.name) ? feature.bits : 0;
  }
  constexpr uint32_t kF16C = 1U << 29;
  needs.leaf1_ecx |= target.has("avx") && target.converts_halves ? kF16C : 0;
  // Every processor of 64 bits has it, and uses its bit for something else.
  constexpr uint32_t kNeon = 1U << 12;
  needs.arm_capabilities |= target.platform->architecture == Architecture::Armv7 ? kNeon : 0;
  return needs;
}

}  // namespace kiln

#include "tools/peak/peak.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace kiln::cli {
namespace {

using Clock = std::chrono::steady_clock;

/// The loops are in assembly, so that the way in which this program is built cannot slow them.
struct Loop {
  const char* instruction;
  /// In one step.
  int multiply_adds;
  void (*run)(int64_t steps);
};

// Each step does BODY once for each of enough registers \r to hide its latency. All hold zeros.

#ifdef __x86_64__

constexpr int kChains = 12;

#define KILN_LOOP(BODY, END)                                                                    \
  [](int64_t steps) {                                                                           \
    asm volatile(                                                                               \
        ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14\n pxor %%xmm\\r, %%xmm\\r\n .endr\n"         \
        "1:\n .irp r,0,1,2,3,4,5,6,7,8,9,10,11\n" BODY                                          \
        "\n .endr\n"                                                                            \
        "dec %0\n jnz 1b\n" END                                                                 \
        : "+r"(steps)                                                                           \
        :                                                                                       \
        : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
          "xmm10", "xmm11", "xmm12", "xmm13", "xmm14");                                         \
  }

/// Not every compiler's `__builtin_cpu_supports` knows it.
bool has_avx_vnni() {
  constexpr unsigned kBit = 1 << 4;
  unsigned features = 0;
  unsigned other = 0;
  return __builtin_cpu_supports("avx2") &&
         __get_cpuid_count(7, 1, &features, &other, &other, &other) != 0 && (features & kBit) != 0;
}

std::optional<Loop> float_loop() {
  if (__builtin_cpu_supports("avx512f")) {
    return Loop{"AVX-512 FMA", 16 * kChains,
                KILN_LOOP("vfmadd231ps %%zmm12, %%zmm13, %%zmm\\r", "vzeroupper")};
  }
  if (__builtin_cpu_supports("fma")) {
    return Loop{"256-bit FMA", 8 * kChains,
                KILN_LOOP("vfmadd231ps %%ymm12, %%ymm13, %%ymm\\r", "vzeroupper")};
  }
  return Loop{
      "SSE multiply and add", 4 * kChains,
      KILN_LOOP("movaps %%xmm12, %%xmm14\n mulps %%xmm13, %%xmm14\n addps %%xmm14, %%xmm\\r", "")};
}

std::optional<Loop> integer_loop() {
  if (__builtin_cpu_supports("avx512vnni")) {
    return Loop{"AVX-512 VNNI", 64 * kChains,
                KILN_LOOP("vpdpbusd %%zmm12, %%zmm13, %%zmm\\r", "vzeroupper")};
  }
  if (has_avx_vnni()) {
    return Loop{"AVX-VNNI", 32 * kChains,
                KILN_LOOP("%{vex%} vpdpbusd %%ymm12, %%ymm13, %%ymm\\r", "vzeroupper")};
  }
  if (__builtin_cpu_supports("avx512bw")) {
    return Loop{"AVX-512 16-bit multiply-add", 32 * kChains,
                KILN_LOOP("vpmaddwd %%zmm12, %%zmm13, %%zmm14\n vpaddd %%zmm14, %%zmm\\r, %%zmm\\r",
                          "vzeroupper")};
  }
  if (__builtin_cpu_supports("avx2")) {
    return Loop{"AVX2 16-bit multiply-add", 16 * kChains,
                KILN_LOOP("vpmaddwd %%ymm12, %%ymm13, %%ymm14\n vpaddd %%ymm14, %%ymm\\r, %%ymm\\r",
                          "vzeroupper")};
  }
  return Loop{
      "SSE2 16-bit multiply-add", 8 * kChains,
      KILN_LOOP("movdqa %%xmm12, %%xmm14\n pmaddwd %%xmm13, %%xmm14\n paddd %%xmm14, %%xmm\\r",
                "")};
}

#elif defined(__aarch64__)

constexpr int kChains = 16;

#define KILN_LOOP(BODY)                                                                           \
  [](int64_t steps) {                                                                             \
    asm volatile(                                                                                 \
        ".irp r,0,1,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"                            \
        "movi v\\r\\().16b, #0\n .endr\n"                                                         \
        "1:\n .irp r,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" BODY                      \
        "\n .endr\n"                                                                              \
        "subs %0, %0, #1\n b.ne 1b"                                                               \
        : "+r"(steps)                                                                             \
        :                                                                                         \
        : "cc", "v0", "v1", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", \
          "v26", "v27", "v28", "v29", "v30", "v31");                                              \
  }

std::optional<Loop> float_loop() {
  return Loop{"NEON FMA", 4 * kChains, KILN_LOOP("fmla v\\r\\().4s, v0.4s, v1.4s")};
}

std::optional<Loop> integer_loop() {
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    // This is sdot v\r.4s, v0.16b, v1.16b, which an assembler for plain Armv8 refuses by name.
    return Loop{"NEON dot product", 16 * kChains, KILN_LOOP(".inst 0x4e819400 + \\r")};
  }
  return Loop{"NEON 16-bit multiply-add", 4 * kChains,
              KILN_LOOP("smlal v\\r\\().4s, v0.4h, v1.4h")};
}

#else

std::optional<Loop> float_loop() {
  return std::nullopt;
}

std::optional<Loop> integer_loop() {
  return std::nullopt;
}

#endif

/// From when the first thread starts to when the last one ends.
double time_loop(const Loop& loop, int64_t steps, int threads) {
  std::vector<Clock::time_point> starts(threads);
  std::vector<Clock::time_point> ends(threads);
  std::vector<std::jthread> team;
  team.reserve(threads);
  for (int i = 0; i < threads; ++i) {
    team.emplace_back([&, i] {
      starts[i] = Clock::now();
      loop.run(steps);
      ends[i] = Clock::now();
    });
  }
  team.clear();
  return std::chrono::duration<double>(std::ranges::max(ends) - std::ranges::min(starts)).count();
}

/// The best of several short trials, since other programs only ever slow one down.
std::optional<Peak> measure(const std::optional<Loop>& loop, int threads) {
  constexpr int64_t kSteps = 1'000'000;
  constexpr int kTrials = 20;
  if (!loop) {
    return std::nullopt;
  }
  double seconds = time_loop(*loop, kSteps, threads);
  for (int trial = 1; trial < kTrials; ++trial) {
    seconds = std::min(seconds, time_loop(*loop, kSteps, threads));
  }
  return Peak{2e-9 * kSteps * loop->multiply_adds * threads / seconds, loop->instruction};
}

}  // namespace

Peaks measure_peaks(int threads) {
  return {measure(float_loop(), threads), measure(integer_loop(), threads)};
}

}  // namespace kiln::cli

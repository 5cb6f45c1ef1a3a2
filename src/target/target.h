#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kiln {

/// What planning and code generation need to know about a CPU.
struct Target {
  enum class Architecture : uint8_t { X86, Arm };

  Architecture architecture = Architecture::X86;
  /// The CPU whose timings LLVM should assume. It adds no instructions.
  std::string tuning;
  /// The instruction sets that the code may use, under LLVM's names.
  std::vector<std::string> features;

  int vector_bytes = 16;
  int vector_registers = 16;
  /// Whether loads and stores of part of a vector are as cheap as whole ones.
  bool has_masks = false;
  /// Whether one instruction adds four products of bytes to each 32-bit lane. On x86 one operand
  /// is unsigned; on Arm both are signed.
  bool has_byte_dot = false;
  int64_t level1_bytes = 32 << 10;
  int64_t level2_bytes = 512 << 10;

  bool has(const std::string& feature) const {
    for (const std::string& known : features) {
      if (known == feature) {
        return true;
      }
    }
    return false;
  }
};

constexpr int64_t kCacheLine = 64;

/// A stride of at least `bytes` that is an odd number of cache lines. Rows a multiple of the page
/// size apart would compete for one set of the cache.
constexpr int64_t odd_lines(int64_t bytes) {
  return (((bytes + kCacheLine - 1) / kCacheLine) | 1) * kCacheLine;
}

}  // namespace kiln

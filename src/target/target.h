#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "target/multiply.h"
#include "target/platform.h"

namespace kiln {

/// What planning and code generation need to know about a processor.
struct Target {
  const Platform* platform = &kPortableC;
  /// The processor whose timings LLVM should assume. It adds no instructions.
  std::string tuning;
  /// The instruction sets that the code may use, under LLVM's names.
  std::vector<std::string_view> features;

  /// For a software model, the features that code is planned for. It then runs without them, on
  /// what `features` has.
  std::vector<std::string_view> modelled_features;

  int vector_bytes = 16;
  int vector_registers = 16;
  /// Whether loads and stores of part of a vector are as cheap as whole ones.
  bool has_masks = false;
  /// Whether arithmetic can read an operand straight from memory.
  bool has_memory_operands = false;
  /// Whether a multiplication can take one lane of a register as the factor of all.
  bool has_lane_operands = false;
  /// Whether the code is compiled again, by an engine that puts all the loads of a loop's body
  /// before its arithmetic. Each then needs a register.
  bool loads_first = false;
  /// Whether the Weave of loops/ir.h is one instruction.
  bool weaves = false;
  /// Whether each register of a Zip is one instruction.
  bool zips = false;
  /// Whether it has the Fraction and Reciprocal of loops/ir.h.
  bool has_estimates = false;
  /// Whether it has the FromFloat16 of loops/ir.h.
  bool converts_halves = false;
  /// Whether it runs one instruction at a time on few registers, as a microcontroller does. A
  /// loop's own instructions then cost as much as any, and results are narrowed as they are stored.
  bool is_small = false;
  /// Whether loads and stores must know that elements are aligned, or else go byte by byte.
  bool aligns_elements = false;
  /// Whether a long vector takes a run of neighbouring registers. Joining vectors then ties down
  /// the registers that they came from.
  bool groups_registers = false;
  /// Of whole vectors and of broadcasts, from the first-level cache.
  double loads_per_cycle = 2;
  int64_t level1_bytes = 32 << 10;
  int64_t level2_bytes = 512 << 10;

  bool has(std::string_view feature) const;
  /// Whether it has no vectors, so that lanes are only a way to unroll.
  bool is_scalar() const { return vector_bytes < 16; }
  /// Whether it has lane operands, but only 16 registers, of which 4 give lanes of every size.
  bool is_cramped() const { return has_lane_operands && vector_registers < 32; }
  bool is_modelled() const { return !modelled_features.empty(); }
  /// The best instruction on vectors for weights of this type, or null.
  const Multiply* find_multiply(DType weights) const;
  /// The same among those that serve one row, and so sum lane by lane.
  const Multiply* find_dot(DType weights) const;
  /// The best on vectors, or else plain arithmetic in that type.
  Multiply multiply_for(DType weights) const;
  /// The instruction on tiles for weights of this type, or null.
  const Multiply* find_tile_multiply(DType weights) const;
  /// The best for bytes times weights of 4 bits or fewer, which every target has.
  const Multiply& narrow_multiply() const;

  /// The same processor, for code that needs neither tiles nor bfloat16.
  Target plainer() const;
  /// The same WebAssembly, for an engine that lacks relaxed SIMD.
  Target strict() const;
};

/// What to plan C source for, whose processor is unknown and probably small.
Target portable_target();

constexpr int64_t kCacheLine = 64;

/// A stride of at least `bytes` that is an odd number of cache lines. Rows a multiple of the page
/// size apart would compete for one set of the cache.
constexpr int64_t odd_lines(int64_t bytes) {
  return (((bytes + kCacheLine - 1) / kCacheLine) | 1) * kCacheLine;
}

}  // namespace kiln

#pragma once

#include <optional>
#include <vector>

#include "loops/ir.h"

namespace kiln::loops {

/// The least and the greatest value of an integer. Both fit in 32 signed bits.
struct Range {
  int64_t lower;
  int64_t upper;
};

/// What emitting needs to know about an instruction.
struct Fact {
  /// How many needed instructions read it. For a variable, how many Reads are needed.
  int uses = 0;
  /// Whether it has an effect, or a value that an effect depends on.
  bool is_needed = false;
  /// A 64-bit value with a range can be held in 32 bits, which small processors are quicker at.
  std::optional<Range> range;
  /// Whether this Add, Sub, Mul or Div never wraps, so that C's operator is safe.
  bool is_exact = false;
};

using ModuleFacts = std::vector<std::vector<Fact>>;

/// The facts for each instruction of each function, which hold for each lane.
ModuleFacts find_facts(const Module& module);

/// An integer constant's value, wrapped to its type.
int64_t wrapped_value(const Instruction& constant);

}  // namespace kiln::loops

#pragma once

#include <cstdint>

namespace kiln {

enum class StateKind : uint8_t {
  /// A variable of the model.
  Variable,
  /// A TFLite variable tensor. Unlike a variable, TFLite's `reset_all_variables` clears it.
  Recurrent,
  /// A UInt64 scalar that counts what one random op has drawn.
  RandomCounter,
  /// A UInt64 scalar that the graph only reads, and that each session sets to its own seed.
  RandomSeed,
  /// A mutable lookup table, which only routines touch. It lies in a slot of the session, and the
  /// state is an Int64 scalar: its size in bytes, or 0 while it has its first value.
  Table,
};

}  // namespace kiln

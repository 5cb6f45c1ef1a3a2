#pragma once

// What goes into and out of a library, and what it keeps.

#include <cstdint>
#include <string>
#include <vector>

#include "graph/state_kind.h"
#include "kiln/dtype.h"

namespace kiln {

/// An input or output as a compiled library describes it.
struct LibraryPort {
  std::string name;
  DType dtype;
  /// -1 for an open extent.
  std::vector<int64_t> shape;
  /// For an output, the input whose memory it may be given, or -1.
  int updated_input = -1;
};

/// A tensor that a session keeps from one run to the next.
struct Variable {
  /// The same in all programs of one model.
  std::string name;
  /// As in "float32[2,3]".
  std::string type;
  int64_t bytes = 0;
  /// Its offset in the arena. For the interpreter, its number.
  int64_t place = 0;
  StateKind kind = StateKind::Variable;
  /// For a table, the slot that holds it.
  int64_t slot = 0;
};

/// Tables have the first slots, in order.
inline void assign_slots(std::vector<Variable>& variables) {
  int64_t next = 0;
  for (Variable& variable : variables) {
    variable.slot = variable.kind == StateKind::Table ? next++ : 0;
  }
}

}  // namespace kiln

#pragma once

#include <set>
#include <string>
#include <vector>

#include "kernels/program.h"
#include "kiln/named_arrays.h"
#include "plan/ir/plan.h"

namespace kiln {

/// The code of a library for one target.
struct Level {
  /// One for each signature.
  std::vector<plan::Plan> plans;
  /// Refers to the plans.
  kernels::Program program;

  const Target& target() const { return plans.front().target; }
};

/// The memory of a session, which must serve whichever plan it runs.
struct SessionMemory {
  int64_t arena_bytes = 0;
  /// For each thread.
  int64_t scratch_bytes = 0;
  int64_t slot_count = 0;
};

/// What a library consists of. All its plans have the same state in the same place, and their
/// weights lie in one pool.
struct Contents {
  /// Those of the signatures.
  std::vector<std::string> keys;
  /// The most demanding first.
  std::vector<Level> levels;
  /// The text for each status of an entry, from 1 on.
  std::vector<std::string> messages;
  int64_t weight_bytes = 0;
  /// Those that lie outside the library, each named by a hash of its bytes.
  NamedArrays lent_weights;
  SessionMemory memory;

  /// A plan for each signature, for what does not depend on the target.
  const std::vector<plan::Plan>& signatures() const { return levels.front().plans; }
  bool has_several_signatures() const { return keys.size() > 1; }
  /// The functions of the runtime that the code calls.
  std::set<std::string> called_functions() const;
  /// Whether any of those is in runtime/text.
  bool calls_routines() const { return called_functions().contains("kiln_begin_text"); }
};

}  // namespace kiln

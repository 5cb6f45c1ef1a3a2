#pragma once

#include <array>
#include <memory>

#include "kiln/array.h"
#include "library/ports.h"

namespace kiln {

/// The arrays for one output of fixed shape, run after run. Zeroing a large one, or having the
/// system map it afresh, would take as long as some models do.
class ResultMemory {
 public:
  /// Its elements hold anything, and nobody else has them.
  Array take(const LibraryPort& port);

 private:
  using Block = std::shared_ptr<std::byte[]>;  // NOLINT(*-avoid-c-arrays)

  /// Two, since a caller usually holds one result until the next has come.
  std::array<Block, 2> recent_;
};

}  // namespace kiln

#pragma once

// Offsets for blocks of memory, such that those that are needed at the same time do not overlap.

#include <cstdint>
#include <span>
#include <vector>

namespace kiln::plan {

struct Block {
  int64_t bytes = 0;
  /// The first and the last moment at which it is needed.
  int start = 0;
  int end = 0;
};

struct ArenaLayout {
  /// By block. Each is a sum of blocks' sizes, and so as aligned as those are.
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Gives each block, as it starts, the smallest gap that fits.
ArenaLayout lay_out_in_order(std::span<const Block> blocks);

/// Searches for a layout with no gap at the peak, for a time that is at most linear in the number
/// of blocks. It is never larger than that of `lay_out_in_order`.
ArenaLayout lay_out_tightly(std::span<const Block> blocks);

}  // namespace kiln::plan

#pragma once

// Finds the keys that attention can leave out without changing a bit: those of a cache that is not
// full, those that come after every query, and padding.

#include "kernels/formula.h"

namespace kiln::kernels {

/// Whether an Attention kernel has enough keys, and a prologue that may mask them and that never
/// makes a larger product a smaller score.
bool may_skip_keys(const plan::Kernel& kernel, int lanes);

/// A block of queries, and a chunk of keys.
struct KeyChunk {
  Expr rows;
  Expr width;
  /// As [row, depth], [depth, key] and [key, column].
  Tensor queries;
  Tensor keys;
  Tensor values;
  Expr depth;
  /// Seen from the first query and key.
  Formula prologue;
  size_t batch_axes;
  /// For each row, its largest score before the chunk, and room for two floats.
  Tensor peaks;
  Tensor notes;
};

/// The chunk's width, less the keys at its end whose values are finite, and whose scores lie so far
/// below each query's peak that their powers are zero, whatever their products are.
Expr count_used_keys(Frame& frame, const KeyChunk& chunk);

}  // namespace kiln::kernels

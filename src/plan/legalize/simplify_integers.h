#pragma once

#include <unordered_map>

#include "graph/builder.h"

namespace kiln::plan {

/// For each node whose results are read, the node that makes the one read of them; null if there
/// are several reads, or if a region yields them.
using SoleReaders = std::unordered_map<const Node*, const Node*>;

SoleReaders find_sole_readers(const Graph& graph);

/// Shortens the arithmetic after an integer product without changing a bit of its result. `node` is
/// of the original graph, and `inputs` are its legalised operands. Gives none if no rule applies.
///
///     (x + a) + b                           =>  x + (a + b)
///     float(int(exact float sums) + a)      =>  sums + float(a)
///     rounding_shift_right(x, s) + z        =>  (x + (x >> 31) + (2z + 1) * 2^(s-1)) >> s
///     the same before a ReLU                =>  ((x >> 1) + (2z + 1) * 2^(s-2)) >> (s - 1)
Value simplify_integers(Builder& b, const Node& node, const Values& inputs,
                        const SoleReaders& readers);

}  // namespace kiln::plan

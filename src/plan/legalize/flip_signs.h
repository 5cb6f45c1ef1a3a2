#pragma once

// Dot instructions take bytes of one sign, so a tensor of the other sign is moved by 128 first.
// That costs nothing in the kernel that makes the tensor, but only if no reader needs the original.

#include <unordered_set>

#include "graph/builder.h"
#include "plan/legalize/simplify_integers.h"
#include "plan/options.h"

namespace kiln::plan {

/// The same 8-bit values as the other 8-bit type.
Value with_sign_flipped(Builder& b, Value x);

/// What flipping adds to the values, if it gives this type.
int64_t flip_offset(DType flipped);

/// The nodes with several readers whose result is best stored flipped: a dot product reads it, and
/// every other reader is a product too, or a Cast that `widen_flipped` can replace.
std::unordered_set<const Node*> find_flipped_results(const Graph& graph, const Options& options,
                                                     const SoleReaders& readers);

/// The values that `flipped` had before, in a wider type.
Value widen_flipped(Builder& b, Value flipped, DType dtype);

}  // namespace kiln::plan

#pragma once

#include <span>
#include <string>

#include "graph/signature_graph.h"
#include "library/contents.h"
#include "plan/ir/plan.h"

namespace kiln {

// Neither changes the plan.

/// Throws Error, naming the first node whose result has no bound on its size, if there is one. The
/// hint bounds the inputs of all the library's signatures.
void require_bounded_memory(plan::Plan& plan, std::span<const SignatureGraph> signatures);

/// Names the largest tensors that are live when the arena is fullest.
std::string describe_peak(plan::Plan& plan);

/// What a session works in, and the inputs and outputs of fixed shape.
int64_t tensor_bytes(const Contents& contents);

/// Throws Error if the platform has pointers of 4 bytes, and the model needs over 2 GB.
void require_addressable(const Contents& contents);

}  // namespace kiln

#pragma once

#include <vector>

#include "graph/signature_graph.h"

namespace kiln {

/// Gives every graph the states of all, in the same order, so that their plans lay them out alike.
/// States of the same name are one. Throws Error if they differ in type.
void share_state(std::vector<SignatureGraph>& signatures);

}  // namespace kiln

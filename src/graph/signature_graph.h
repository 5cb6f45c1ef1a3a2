#pragma once

#include <string>

#include "graph/graph.h"

namespace kiln {

/// One of a model's signatures. Its states have distinct names, and those of the same name in
/// several signatures are one variable.
struct SignatureGraph {
  std::string key;
  Graph graph;
};

/// Rethrows the Error that is being handled, saying which signature it concerns if there are
/// several.
[[noreturn]] void rethrow_in_signature(const std::string& key, size_t signature_count);

}  // namespace kiln

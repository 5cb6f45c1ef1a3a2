#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "serve/models/servable.h"
#include "support/function_ref.h"

namespace kiln::serve {

struct Run {
  const Signature* signature;
  /// As `Signature::arrange` gives them.
  NamedArrays inputs;
};

/// What a request comes to, whatever its protocol.
struct Work {
  std::shared_ptr<Servable> servable;
  std::vector<Run> runs;
  /// Makes the response from the results of each run. Throws Error if they do not suit it.
  std::function<std::string(const std::vector<NamedArrays>&)> answer;
};

/// Throws Error if there is no such model.
using Finder = FunctionRef<std::shared_ptr<Servable>(const ModelChoice&)>;

}  // namespace kiln::serve

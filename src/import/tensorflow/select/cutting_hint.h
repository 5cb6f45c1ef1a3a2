#pragma once

#include <string>

#include "import/tensorflow/select/selected_graph.h"

namespace kiln::tf {

/// Names the tensors to feed so that no unsupported op is left, as options of the commands. Empty
/// if there are none, as when the ops lie within the function of a signature.
std::string cutting_hint(const SelectedGraph& selected, FunctionLibrary& library);

}  // namespace kiln::tf

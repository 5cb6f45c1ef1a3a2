#pragma once

#include <vector>

#include "support/function_ref.h"
#include "tools/quantize/network/network.h"
#include "tools/quantize/sample_store.h"

namespace kiln::quantizer {

/// Is told that a subgraph has run. Its tensors then have their values, by their numbers in the
/// network, except for the constants.
using Look = FunctionRef<void(int subgraph, const std::vector<Array>& values)>;

/// Runs the samples that are for calibrating, and shows every tensor, those in loops too. To that
/// end each stretch of plain operators is compiled as a model whose outputs are all its tensors,
/// and loops, branches and variables are followed here. `like` is as for `model_of_file`.
void observe(const Network& network, const SampleStore& samples, const Model& like, Look look);

}  // namespace kiln::quantizer

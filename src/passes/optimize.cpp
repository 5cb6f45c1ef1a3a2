#include "passes/optimize.h"

#include <array>

#include "graph/verifier.h"
#include "passes/cancel_transposes.h"
#include "passes/convolve_before_spreading.h"
#include "passes/fold_constants.h"
#include "passes/fold_padding.h"
#include "passes/fold_scales_into_weights.h"
#include "passes/fold_transposes_into_matmul.h"
#include "passes/hoist_elementwise.h"
#include "passes/lower_conv_transpose.h"
#include "passes/merge_duplicates.h"
#include "passes/recognize_dilation.h"
#include "passes/recognize_layer_norm.h"
#include "passes/recognize_softmax.h"
#include "passes/remove_dead_code.h"
#include "passes/simplify_arithmetic.h"
#include "passes/simplify_movement.h"
#include "passes/sum_transposed_taps.h"

namespace kiln {
namespace {

/// Each pass returns whether it changed the graph, and leaves no dead code.
constexpr std::array kPasses = {
    &fold_constants,
    &merge_duplicates,
    &sum_transposed_taps,
    &lower_conv_transpose,
    // These two look for transposes that simplify_movement may turn into reshapes.
    &recognize_dilation,
    &cancel_transposes,
    &simplify_movement,
    &simplify_arithmetic,
    &recognize_layer_norm,
    &recognize_softmax,
    &fold_transposes_into_matmul,
    &hoist_elementwise,
    &fold_padding,
    &fold_scales_into_weights,
    &convolve_before_spreading,
};

/// One pass makes work for another. Real models settle in three or four rounds.
constexpr int kMostRounds = 8;

}  // namespace

void optimize(Graph& graph) {
  remove_dead_code(graph);
  verify(graph);
  size_t idle_passes = 0;
  for (size_t i = 0; i < kMostRounds * kPasses.size() && idle_passes < kPasses.size(); ++i) {
    if (kPasses[i % kPasses.size()](graph)) {
      verify(graph);
      idle_passes = 0;
    } else {
      ++idle_passes;
    }
  }
}

}  // namespace kiln

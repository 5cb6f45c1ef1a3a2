#pragma once

#include "kernels/frame.h"

// One generator for each plan::Algorithm, where the form of its views is stated.

namespace kiln::kernels {

void generate_map(Frame& frame, const plan::Kernel& kernel);
void generate_fill(Frame& frame, const plan::Kernel& kernel);
void generate_reduce(Frame& frame, const plan::Kernel& kernel);
void generate_window(Frame& frame, const plan::Kernel& kernel);
void generate_contraction(Frame& frame, const plan::Kernel& kernel);
void generate_winograd(Frame& frame, const plan::Kernel& kernel);
void generate_staged_product(Frame& frame, const plan::Kernel& kernel);
void generate_attention(Frame& frame, const plan::Kernel& kernel);
void generate_narrow_product(Frame& frame, const plan::Kernel& kernel);
void generate_dots(Frame& frame, const plan::Kernel& kernel);
void generate_softmax(Frame& frame, const plan::Kernel& kernel);
void generate_layer_norm(Frame& frame, const plan::Kernel& kernel);
void generate_scan(Frame& frame, const plan::Kernel& kernel);
void generate_scatter(Frame& frame, const plan::Kernel& kernel);
void generate_non_zero(Frame& frame, const plan::Kernel& kernel);
void generate_top_k(Frame& frame, const plan::Kernel& kernel);
void generate_first_equal(Frame& frame, const plan::Kernel& kernel);
void generate_routine_call(Frame& frame, const plan::Kernel& kernel);

/// For a Map that `is_transposing`.
void generate_transpose(Frame& frame, const plan::Kernel& kernel);

/// What an ArgReduce gives for a dense vector of 32-bit elements.
Expr find_extreme(Frame& frame, Combiner combiner, const Tensor& row);

/// Loads an index that comes from data, and fails the run unless it is below `extent`.
Expr load_checked_index(Frame& frame, const Node& node, const Tensor& indices,
                        const Exprs& position, Expr extent);

}  // namespace kiln::kernels

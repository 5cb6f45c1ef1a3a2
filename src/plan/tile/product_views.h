#pragma once

#include "plan/ir/plan.h"

namespace kiln::plan {

/// Gives both operands of an untiled MatMul the batch axes of its result.
void broadcast_over_batch(Kernel& kernel);

/// Turns the Conv or MatMul of `kernel` into a product of strided matrices, as Contraction states
/// them. With `has_dense_runs`, the last depth axis is dense.
void view_as_product(Kernel& kernel, bool has_dense_runs);

/// The weights of such a product, if they are constant and lie in a known place.
struct Matrices {
  int buffer;
  /// In elements, as are the strides.
  std::vector<int64_t> starts;
  /// The extents of the batch, with 1 along an axis where one matrix serves.
  Shape batch;
  /// The depth is `runs` times `run`.
  int64_t runs;
  int64_t run;
  int64_t columns;
  int64_t depth_stride;
  int64_t column_stride;
  /// Whether the left operand's depth is known to be the same, and is dense along each run.
  bool has_plain_rows;
};

std::optional<Matrices> find_matrices(const Kernel& kernel, const Plan& plan);

/// Gives the kernel the weights packed[matrix, all] in place of `matrices`.
void use_packed(Kernel& kernel, const Matrices& matrices, const View& packed);

}  // namespace kiln::plan

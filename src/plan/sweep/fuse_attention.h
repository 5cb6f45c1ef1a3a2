#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Makes attention one kernel. Where that cannot be, or size is favoured, runs its kernels for a
/// block of heads or queries at a time, if the scores would leave the cache.
///
///     s = matmul(q, k); p = softmax(s); matmul(p, v)
///         =>  for each block: s = matmul(q[block], k); p = softmax(s); matmul(p, v) -> [block]
///
/// Scales and masks between the three come along. The scores are then never stored whole, so
/// memory grows with the length of a sequence and not with its square.
void fuse_attention(Plan& plan, const Options& options);

}  // namespace kiln::plan

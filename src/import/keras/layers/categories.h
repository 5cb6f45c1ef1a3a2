#pragma once

#include "import/keras/flow/call.h"

namespace kiln::keras {

/// Ids as the layer's `output_mode` asks, which is not "int". Those from `depth` on count for
/// nothing. `weights` may be none.
Value encode_categories(Call& call, Value ids, int64_t depth, DType dtype, Value weights = {});

void refuse_sparse_result(Call& call);

}  // namespace kiln::keras

#include "target/target.h"

#include <algorithm>

namespace kiln {

bool Target::has(std::string_view feature) const {
  return std::find(features.begin(), features.end(), feature) != features.end();
}

const Multiply* Target::find_multiply(DType weights) const {
  for (const Multiply& row : multiply_instructions()) {
    if (row.architecture == platform->architecture && row.types.right == weights &&
        row.sum_bytes() == vector_bytes && (row.feature.empty() || has(row.feature))) {
      return &row;
    }
  }
  return nullptr;
}

Multiply Target::multiply_for(DType weights) const {
  const Multiply* row = find_multiply(weights);
  return row != nullptr ? *row
                        : Multiply{.types = {weights, weights, weights},
                                   .lanes = vector_bytes / size_of(weights)};
}

Target portable_target() {
  // Two lanes of sums in a tile of two vectors leave a 32-bit processor registers for its pointers.
  return {.platform = &kPortableC,
          .tuning = "C",
          .vector_bytes = 8,
          .vector_registers = 4,
          .level1_bytes = 16 << 10,
          .level2_bytes = 64 << 10};
}

}  // namespace kiln

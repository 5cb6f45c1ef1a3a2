#pragma once

#include <cstdint>

#include "plan/options.h"

namespace kiln::plan {

/// A matrix product, as far as the choice of its register tile depends on it.
struct Product {
  /// Rows come in `lines` of `line` each, and no tile spans two lines.
  int64_t lines = 1;
  int64_t line = 1;
  /// If the length of a line is known only at run time, a number that divides it, else zero.
  int64_t open_unit = 0;
  int64_t column_vectors = 1;
  /// Multiplications along the depth.
  int64_t steps = 1;
  int most_rows = 1;
  /// The cycles that finding one row's addresses takes.
  double cycles_per_row = 1;
  /// Whether each step looks up where its rows are.
  bool is_indexed = false;
  /// Whether the vectors are halves that are added in pairs at the end.
  bool is_paired = false;
};

struct RegisterTile {
  int rows = 1;
  int vectors = 1;
  /// An estimate for the whole product.
  double cycles = 0;
};

/// The tile that fits the target's registers and wastes the fewest cycles.
RegisterTile choose_register_tile(const Product& product, const Multiply& multiply,
                                  const Options& options);

/// The cycles of a product whose weights come from beyond the caches near the core.
double with_cold_weights(double multiplying, double weight_bytes);

}  // namespace kiln::plan

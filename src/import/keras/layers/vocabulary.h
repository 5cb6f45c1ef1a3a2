#pragma once

#include <optional>

#include "import/keras/flow/call.h"

namespace kiln::keras {

/// The settings that StringLookup and IntegerLookup have, and that TextVectorization fixes.
struct LookupSettings {
  DType dtype = DType::String;
  /// Each is a token, or null for none.
  Json mask;
  Json unknown;
  int64_t unknown_count = 1;
  bool gives_ids = true;

  int64_t first_unknown() const { return !mask.is_null() && gives_ids ? 1 : 0; }
  int64_t first_token() const { return first_unknown() + unknown_count; }
};

struct Vocabulary {
  /// Without the special ones.
  Array tokens;
  /// Whether its source listed those.
  bool lists_special_tokens = false;
};

/// A token of a config as a scalar.
Array to_token(const Json& token, DType dtype);

/// From the layer's config, or else from its file among the model's assets.
Vocabulary read_vocabulary(Call& call, const LookupSettings& settings);

}  // namespace kiln::keras

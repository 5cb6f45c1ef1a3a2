#pragma once

// Changes that leave a file well formed. Those of libFuzzer seldom get past the parser to the ops.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "support/function_ref.h"

namespace kiln::fuzzing {

using Random = std::mt19937_64;

/// Changes one field of a binary message, such as a "GraphDef". Nothing if it is not one.
std::optional<std::string> mutate_message(std::string_view bytes, const std::string& type,
                                          Random& random);

/// Puts a small or an extreme number in one aligned word, as a FlatBuffer's fields are.
std::string mutate_word(std::string_view bytes, Random& random);

/// The body of LLVMFuzzerCustomMutator. It takes turns between `change` and libFuzzer's changes.
size_t mutate(uint8_t* data, size_t size, size_t max_size, unsigned seed,
              FunctionRef<std::optional<std::string>(std::string_view, Random&)> change);

}  // namespace kiln::fuzzing

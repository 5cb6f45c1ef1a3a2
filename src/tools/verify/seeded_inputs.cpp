#include <algorithm>
#include <random>

#include "kiln/verify.h"
#include "model/loaded_model.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/system/shell.h"

namespace kiln {
namespace {

Array seeded_array(const TensorInfo& input, std::mt19937_64& generator) {
  if (!input.dtype) {
    fail("input '{}' has an element type that Tensorkiln does not support", input.name);
  }
  if (!input.shape) {
    fail("the input '{}' has no known rank\nhint: give its shape, as in --shape {}", input.name,
         shell_word(input.name + "=1,224,224,3"));
  }
  std::vector<int64_t> shape = *input.shape;
  std::ranges::replace(shape, -1, 1);
  Array array(*input.dtype, shape);
  if (array.dtype() == DType::String) {
    return array;  // Of all strings, the empty one suits the most parsers.
  }
  // Plain integers may be indices, so they stay small. Bytes are mostly pixels.
  const bool any_bits = input.quantization || array.dtype() == DType::UInt8;
  for (int64_t i = 0; i < array.size(); ++i) {
    const auto bits = static_cast<int64_t>(generator());
    if (is_float(array.dtype()) || array.dtype() == DType::Complex64) {
      array.set_double(i, static_cast<double>(bits) * 0x1p-63);
    } else {
      array.set_integer(i, any_bits ? bits : bits & 1);
    }
  }
  return array;
}

}  // namespace

NamedArrays with_seeded_inputs(const Model& model, NamedArrays given, uint64_t seed) {
  const std::vector<std::string> names = names_of(given);
  const LimitScope limits(loaded(model).options().limits);
  std::mt19937_64 generator(seed);
  const std::shared_ptr<const Cut> cut = loaded(model).cut_at(names);
  const std::vector<std::optional<size_t>> places = match_inputs(cut->info, names);
  for (size_t i = 0; i < places.size(); ++i) {
    if (const TensorInfo& input = cut->info.inputs[i]; !places[i]) {
      given.push_back({input.name, seeded_array(input, generator)});
    }
  }
  return given;
}

}  // namespace kiln

#include "target/target.h"

#include <algorithm>

namespace kiln {

namespace {

const Multiply* find_row(const Target& target, DType weights, bool (*suits)(const Multiply&)) {
  const bool is_modelled = target.is_modelled();
  const Architecture architecture = is_modelled ? Architecture::X86 : target.platform->architecture;
  const auto& features = is_modelled ? target.modelled_features : target.features;
  for (const Multiply& row : multiply_instructions()) {
    if (row.architecture == architecture && row.types.right == weights && suits(row) &&
        row.sum_bytes() == target.vector_bytes &&
        (row.feature.empty() || std::ranges::count(features, row.feature) > 0)) {
      return &row;
    }
  }
  return nullptr;
}

bool is_on_vectors(const Multiply& row) {
  return row.tile == 1 && !row.has_short_sums();
}

}  // namespace

bool Target::has(std::string_view feature) const {
  return std::find(features.begin(), features.end(), feature) != features.end();
}

const Multiply* Target::find_multiply(DType weights) const {
  return find_row(*this, weights, is_on_vectors);
}

const Multiply* Target::find_dot(DType weights) const {
  return find_row(*this, weights,
                  [](const Multiply& row) { return is_on_vectors(row) && row.rows() == 1; });
}

const Multiply* Target::find_tile_multiply(DType weights) const {
  return find_row(*this, weights, [](const Multiply& row) { return row.tile > 1; });
}

const Multiply& Target::narrow_multiply() const {
  const Multiply* bytes = find_dot(DType::Int8);
  const auto has_short_sums = [](const Multiply& row) { return row.has_short_sums(); };
  const bool suits = bytes != nullptr && bytes->right_bytes() == vector_bytes;
  return *(suits ? bytes : find_row(*this, DType::Int8, has_short_sums));
}

Target Target::plainer() const {
  Target target = *this;
  std::erase_if(target.features, [](std::string_view feature) {
    return feature.starts_with("amx") || feature.ends_with("bf16");
  });
  return target;
}

Target Target::strict() const {
  Target target = *this;
  std::erase(target.features, "relaxed-simd");
  return target;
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
          .is_small = true,
          .level1_bytes = 16 << 10,
          .level2_bytes = 64 << 10};
}

}  // namespace kiln

#include "graph/narrow_weights.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "support/integers.h"

namespace kiln {
namespace {

/// The sum of a word's weights, each raised by half its range.
uint32_t raised_sum(uint32_t word, int bits) {
  word ^= narrow_sign_bits(bits);
  word = bits == 2 ? (word & 0x33333333) + ((word >> 2) & 0x33333333) : word;
  return (((word & 0x0F0F0F0F) + ((word >> 4) & 0x0F0F0F0F)) * 0x01010101) >> 24;
}

}  // namespace

bool has_narrow_layout(int64_t depth, int64_t blocks) {
  return depth > 0 && depth <= kNarrowMostDepth && blocks > 0 &&
         depth % (blocks * kNarrowStep) == 0;
}

bool is_narrow_layout(const op::NarrowMatMul& op, int64_t depth, std::span<const Value> weights) {
  const auto is_panelled = [&](size_t i, DType dtype, int64_t rows) {
    const Array* array = weights[i].constant();
    return array != nullptr && array->dtype() == dtype &&
           array->shape() == std::vector{ceil_div(op.columns, kNarrowPanel), rows, kNarrowPanel};
  };
  const bool has_scales = weights.size() > 1 && weights[1].rank() == 3;
  const int64_t blocks = has_scales ? weights[1].dim(1).bounds().lower : 1;
  return (op.bits == 2 || op.bits == 4) && has_narrow_layout(depth, blocks) && !weights.empty() &&
         is_panelled(0, DType::UInt32, depth * op.bits / 32) &&
         (weights.size() < 2 || is_panelled(1, DType::Float16, blocks) ||
          is_panelled(1, DType::Float32, blocks)) &&
         (weights.size() < 3 || is_panelled(2, DType::Int8, blocks));
}

Array pack_narrow_words(const op::NarrowMatMul& op, int64_t depth, std::string_view stored,
                        bool is_signed) {
  // Where the bits of each value of each of a word's stored bytes go.
  std::array<std::array<uint32_t, 256>, 4> moved{};
  const int per_byte = 8 / op.bits;
  for (int position = 0; position < 4 * per_byte; ++position) {
    for (uint32_t byte = 0; byte < 256; ++byte) {
      const uint32_t weight = (byte >> (position % per_byte * op.bits)) % (1U << op.bits);
      moved[position / per_byte][byte] |= weight << narrow_shift(op.bits, position);
    }
  }
  const int64_t count = depth * op.bits / 32;
  const uint32_t flip = is_signed ? 0 : narrow_sign_bits(op.bits);
  Array words(DType::UInt32, {ceil_div(op.columns, kNarrowPanel), count, kNarrowPanel});
  const auto* from = reinterpret_cast<const uint8_t*>(stored.data());
  for (int64_t column = 0; column < op.columns; ++column) {
    const int64_t within = column % kNarrowPanel;
    uint32_t* to = &words.values<uint32_t>()[((column - within) * count) + within];
    for (int64_t i = 0; i < count; ++i, from += 4) {
      to[i * kNarrowPanel] =
          (moved[0][from[0]] | moved[1][from[1]] | moved[2][from[2]] | moved[3][from[3]]) ^ flip;
    }
  }
  return words;
}

Array pack_narrow_blocks(const Array& values) {
  const int64_t columns = values.shape()[0];
  const int64_t blocks = values.shape()[1];
  const int width = size_of(values.dtype());
  Array packed(values.dtype(), {ceil_div(columns, kNarrowPanel), blocks, kNarrowPanel});
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t within = column % kNarrowPanel;
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t place = ((column - within) * blocks) + (block * kNarrowPanel) + within;
      std::memcpy(packed.data() + (place * width),
                  values.data() + (((column * blocks) + block) * width), width);
    }
  }
  return packed;
}

Array narrow_totals(const op::NarrowMatMul& op, const Array& words, const Array* scales) {
  const int64_t blocks = scales != nullptr ? scales->shape()[1] : 1;
  const int64_t per_block = words.shape()[1] / blocks;
  const int64_t raised_by = per_block * 32 / op.bits << (op.bits - 1);
  std::vector<double> totals(words.shape()[0] * kNarrowPanel);
  const uint32_t* word = words.values<uint32_t>().data();
  for (int64_t block = 0; block < words.shape()[0] * blocks; ++block) {
    std::array<uint32_t, kNarrowPanel> sums{};
    for (int64_t i = 0; i < per_block; ++i) {
      for (uint32_t& sum : sums) {
        sum += raised_sum(*word++, op.bits);
      }
    }
    for (int64_t i = 0; i < kNarrowPanel; ++i) {
      const double scale = scales != nullptr ? scales->double_at((block * kNarrowPanel) + i) : 1;
      totals[(block / blocks * kNarrowPanel) + i] +=
          scale * static_cast<double>(sums[i] - raised_by);
    }
  }
  return Array::from_doubles(scales != nullptr ? DType::Float32 : DType::Int32, {op.columns},
                             std::span(totals).first(op.columns));
}

}  // namespace kiln

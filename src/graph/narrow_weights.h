#pragma once

// The weights of a NarrowMatMul. One layout serves every processor, signature and batch size, and
// the lookups of a tied embedding, so that they are stored once:
//
//     words        UInt32              [panel][word of the depth][column of the panel]
//     scales       Float16 or Float32  [panel][block of the depth][column of the panel]
//     zero points  Int8                likewise
//
// A word holds consecutive signed weights of one column, as `narrow_shift` places them.

#include <span>
#include <string_view>

#include "graph/graph.h"

namespace kiln {

/// The columns of a panel. The last is filled with zeros.
constexpr int64_t kNarrowPanel = 16;
/// Depths and blocks are multiples of this.
constexpr int64_t kNarrowStep = 16;
/// Int32 holds a sum of this many products even if each weight is taken at the top of its byte.
constexpr int64_t kNarrowMostDepth = 1 << 16;

/// The lowest bit of a word's weight number `position`. Each four are at the same place in the four
/// bytes, so that a shift and a mask make them the operand of a dot instruction.
constexpr int narrow_shift(int bits, int position) {
  return (position % 4 * 8) + (position / 4 * bits);
}

/// The top bit of each weight in a word.
constexpr uint32_t narrow_sign_bits(int bits) {
  return bits == 4 ? 0x88888888 : 0xAAAAAAAA;
}

/// Whether a depth in this many blocks can be laid out.
bool has_narrow_layout(int64_t depth, int64_t blocks);

/// Whether these are the words of `op`, and then any scales and zero points.
bool is_narrow_layout(const op::NarrowMatMul& op, int64_t depth, std::span<const Value> weights);

/// The words for weights that are `stored` column after column, with the first of each byte in its
/// lowest bits. Unsigned ones are lowered by half their range.
Array pack_narrow_words(const op::NarrowMatMul& op, int64_t depth, std::string_view stored,
                        bool is_signed);

/// [columns, blocks] as [panel][block][column of the panel].
Array pack_narrow_blocks(const Array& values);

/// For each column, the sum of its weights: Int32 without `scales`, and Float32 with them.
Array narrow_totals(const op::NarrowMatMul& op, const Array& words, const Array* scales);

}  // namespace kiln

#include "tools/quantize/network/op_traits.h"

#include <algorithm>
#include <array>

namespace kiln::quantizer {
namespace {

using enum OpTraits::Role;
using enum OpTraits::Flags;

constexpr uint32_t kAll = ~0U;

// SUM is missing because its reference kernel reads signed bytes as unsigned.
constexpr auto kTraits = std::to_array<OpTraits>({
    {Builtin::CONV_2D, Layer, 0b1},
    {Builtin::DEPTHWISE_CONV_2D, Layer, 0b1},
    {Builtin::FULLY_CONNECTED, Layer, 0b1},

    {Builtin::ADD, Arithmetic},
    {Builtin::SUB, Arithmetic},
    {Builtin::MUL, Arithmetic},
    {Builtin::BATCH_MATMUL, Arithmetic},
    {Builtin::MEAN, Arithmetic, 0b1},
    {Builtin::ABS, Arithmetic, kAll, KeepsChannels},
    {Builtin::RELU, Arithmetic, kAll, KeepsChannels, {0}},
    {Builtin::RELU6, Arithmetic, kAll, 0, {0, 6}},
    {Builtin::RELU_N1_TO_1, Arithmetic, kAll, OnlyBytes, {-1, 1}},
    {Builtin::LEAKY_RELU, Arithmetic, kAll, KeepsChannels},
    {Builtin::PRELU, Arithmetic, kAll, OnlyBytes | KeepsChannels},
    {Builtin::HARD_SWISH, Arithmetic, kAll, OnlyBytes, {-3}},
    {Builtin::GELU, Arithmetic, kAll, OnlyBytes, {-4}},
    {Builtin::ELU, Arithmetic, kAll, OnlyBytes, {-7}},
    {Builtin::LOGISTIC, Arithmetic, kAll, 0, {-7, 7}, Range{0, 1}},
    {Builtin::TANH, Arithmetic, kAll, 0, {-3.5, 3.5}, Range{-1, 1}},
    {Builtin::SOFTMAX, Arithmetic, kAll, 0, {}, Range{0, 1}},

    {Builtin::AVERAGE_POOL_2D, Move, kAll, KeepsChannels | Rounds},
    {Builtin::RESIZE_BILINEAR, Move, 0b1, KeepsChannels | Rounds},
    {Builtin::MAX_POOL_2D, Move, kAll, KeepsChannels},
    {Builtin::RESIZE_NEAREST_NEIGHBOR, Move, 0b1, KeepsChannels},
    {Builtin::BROADCAST_TO, Move, 0b1},
    {Builtin::CONCATENATION, Move},
    {Builtin::DYNAMIC_UPDATE_SLICE, Move, 0b11},
    {Builtin::FAKE_QUANT, Move},
    {Builtin::FILL, Move, 0b10},
    {Builtin::GATHER, Move, 0b1},
    {Builtin::MAXIMUM, Move},
    {Builtin::MINIMUM, Move},
    {Builtin::MIRROR_PAD, Move, 0b1},
    {Builtin::PAD, Move, 0b1},
    {Builtin::PADV2, Move, 0b101},
    {Builtin::REDUCE_MAX, Move, 0b1},
    {Builtin::REDUCE_MIN, Move, 0b1},
    {Builtin::RESHAPE, Move, 0b1},
    {Builtin::REVERSE_V2, Move, 0b1},
    {Builtin::SELECT_V2, Move, 0b110},
    {Builtin::SLICE, Move, 0b1},
    {Builtin::SQUEEZE, Move},
    {Builtin::STRIDED_SLICE, Move, 0b1},
    {Builtin::TRANSPOSE, Move, 0b1},

    // These hand values to other subgraphs and to later runs, or read only their shapes.
    {Builtin::IF, Move},
    {Builtin::WHILE, Move},
    {Builtin::ASSIGN_VARIABLE, Move},
    {Builtin::READ_VARIABLE, Move},
    {Builtin::SHAPE, Move},
});

}  // namespace

OpTraits traits_of(Builtin code) {
  const auto* row = std::ranges::find(kTraits, code, &OpTraits::code);
  return row != kTraits.end() ? *row : OpTraits{code};
}

}  // namespace kiln::quantizer

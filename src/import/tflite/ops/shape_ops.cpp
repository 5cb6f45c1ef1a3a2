// Ops that rearrange elements, in ways that do not depend on their values.

#include "compose/ops/indexing.h"
#include "compose/ops/shuffles.h"
#include "compose/ops/slicing.h"
#include "import/tflite/file/tensors.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

Value import_reshape(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  if (const Value shape = source.optional_input(1);
      shape && shape.rank() == 1 && is_integer(shape.dtype())) {
    return b.reshape(x, b.to_dims(shape, {.lower = -1}));
  }
  std::span<const int32_t> shape = source.options().integers;
  if (shape.empty()) {
    shape = source.output_tensor().shape;
  } else if (shape.size() == 1 && shape[0] == 0 && x.type().size() != 0) {
    shape = {};  // How older files spell a scalar.
  }
  return b.reshape(x, {shape.begin(), shape.end()});
}

Value import_squeeze(Builder& b, const SourceOp& source) {
  const std::span<const int32_t> axes = source.options().integers;
  return axes.empty() ? squeeze_all(b, source.input(0))
                      : b.squeeze(source.input(0), {axes.begin(), axes.end()});
}

Value import_expand_dims(Builder& b, const SourceOp& source) {
  return b.expand_dims(source.input(0), b.require_integer(source.input(1), "the axis"));
}

Value import_transpose(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  std::vector<int> permutation;
  for (const int64_t axis : b.require_integers(source.input(1), "the permutation")) {
    permutation.push_back(normalize_axis(axis, x.rank()));
  }
  return b.transpose(x, permutation);
}

Value import_shape(Builder& b, const SourceOp& source) {
  return b.from_dims(source.input(0).shape(), source.output_dtype());
}

Value import_rank(Builder& b, const SourceOp& source) {
  return b.integer(DType::Int32, source.input(0).rank());
}

Value import_zeros_like(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  return b.broadcast(zero_of(b, x), x.shape());
}

Value import_fill(Builder& b, const SourceOp& source) {
  return b.broadcast(b.reshape(source.input(1), {}), b.to_dims(source.input(0), {.lower = 0}));
}

Value import_broadcast_to(Builder& b, const SourceOp& source) {
  return b.broadcast(source.input(0), b.to_dims(source.input(1), {.lower = 0}));
}

Value import_broadcast_args(Builder& b, const SourceOp& source) {
  return broadcast_args(b, source.input(0), source.input(1));
}

Value import_tile(Builder& b, const SourceOp& source) {
  return tile(b, source.input(0), source.input(1));
}

/// A part of a concatenation in the output's encoding, by TFLite's Float32 formula.
Value reencode(Builder& b, Value x, const Encoding& output) {
  const Encoding input = encoding_of(x);
  if (input.scale == output.scale && input.zero_point == output.zero_point) {
    return x;
  }
  const float scale = input.scale * (1 / output.scale);
  const float offset = static_cast<float>(-input.zero_point) * scale;
  return store_real_steps(b, b.add(b.mul(b.cast(x, DType::Float32), scale), offset), output,
                          UnaryKind::RoundAway);
}

/// The inputs, all with the output's quantisation.
Values parts_of(Builder& b, const SourceOp& source) {
  Values parts = source.inputs();
  const auto quantization = quantization_of(source.output_tensor());
  for (Value& part : parts) {
    if (is_quantized(part) && quantization && part.type().quantization != quantization &&
        *part.type().quantization != *quantization) {
      part = reencode(b, part, source.output_encoding());
    }
    if (is_integer(part.dtype())) {
      part = b.with_quantization(part, quantization);
    }
  }
  return parts;
}

Value import_concatenation(Builder& b, const SourceOp& source) {
  const Options& options = source.options();
  const Values parts = parts_of(b, source);
  const Value joined =
      source.input(0).rank() == 0 ? b.stack(parts, 0) : b.concat(parts, options.axis);
  if (options.activation == Activation::None || !is_quantized(joined)) {
    return activate(b, joined, source.activation());
  }
  const Encoding output = source.output_encoding();
  return b.clamp(joined, output.lowest, output.highest);
}

Value import_pack(Builder& b, const SourceOp& source) {
  return b.stack(parts_of(b, source), source.options().axis);
}

Values import_unpack(Builder& b, const SourceOp& source) {
  return unstack(b, source.input(0), source.options().axis, source.output_count());
}

Values import_split(Builder& b, const SourceOp& source) {
  return split_evenly(b, source.input(1), b.require_integer(source.input(0), "the axis"),
                      source.output_count());
}

Values import_split_v(Builder& b, const SourceOp& source) {
  return split(b, source.input(0), b.require_integer(source.input(2), "the axis"), source.input(1));
}

Value import_slice(Builder& b, const SourceOp& source) {
  return slice_by_size(b, source.input(0), source.input(1), source.input(2));
}

Value import_strided_slice(Builder& b, const SourceOp& source) {
  const Value x = source.input(0);
  const Value begin = source.input(1, 1);
  Value end = source.input(2, 1);
  if (source.options().end_is_offset) {
    const Value extents = b.slice_axis(b.from_dims(x.shape(), begin.dtype()), 0, 0, begin.dim(0));
    const Value is_negative = b.less(begin, b.scalar_like(begin, 0));
    end = b.add(end, b.select(is_negative, b.add(begin, extents), begin));
  }
  const auto& masks = source.options().masks;
  return strided_slice(b, x, begin, end, source.input(3),
                       {.begin = masks[0],
                        .end = masks[1],
                        .ellipsis = masks[2],
                        .new_axis = masks[3],
                        .shrink_axis = masks[4]});
}

/// The starts are moved so that the update fits.
Value import_dynamic_update_slice(Builder& b, const SourceOp& source) {
  return update_nearest_block(b, source.input(0), source.input(1), source.input(2));
}

Value import_reverse(Builder& b, const SourceOp& source) {
  return b.reverse(source.input(0), b.require_integers(source.input(1), "the axes"));
}

Value import_pad(Builder& b, const SourceOp& source) {
  const Value fill = source.optional_input(2);
  return pad_by(b, source.input(0), source.input(1), fill ? b.reshape(fill, {}) : fill);
}

Value import_mirror_pad(Builder& b, const SourceOp& source) {
  return pad_by(b, source.input(0), source.input(1), {},
                source.options().mode == 0 ? PadMode::Reflect : PadMode::Symmetric);
}

/// Puts `dilation - 1` fill values between the elements along each axis.
Value import_dilate(Builder& b, const SourceOp& source) {
  Value x = source.input(0);
  const std::vector<Dim> dilations = b.to_dims(source.input(1), {.lower = 1});
  if (std::ssize(dilations) != x.rank()) {
    fail("expected {} dilations, not {}", x.rank(), dilations.size());
  }
  const Value fill = b.reshape(source.input(2), {});
  for (int axis = 0; axis < x.rank(); ++axis) {
    Shape shape = x.shape();
    const std::vector<Dim> before(x.rank() + 1);
    std::vector<Dim> after = before;
    after[axis + 1] = dilations[axis] - 1;
    shape[axis] = shape[axis] * dilations[axis];
    const Value spread = b.reshape(b.pad(b.expand_dims(x, axis + 1), before, after, fill), shape);
    x = b.slice_axis(spread, axis, 0, max(shape[axis] - after[axis + 1], 0));
  }
  return x;
}

template <Value (*kShuffle)(Builder&, Value, Value, Value)>
Value import_batch_shuffle(Builder& b, const SourceOp& source) {
  return kShuffle(b, source.input(0), source.input(1), source.input(2));
}

template <Value (*kShuffle)(Builder&, Value, int64_t)>
Value import_depth_shuffle(Builder& b, const SourceOp& source) {
  return kShuffle(b, source.input(0, 4), source.options().block);
}

}  // namespace

OpRows shape_ops() {
  return {
      {"BATCH_TO_SPACE_ND", import_batch_shuffle<batch_to_space>},
      {"BROADCAST_ARGS", import_broadcast_args},
      {"BROADCAST_TO", import_broadcast_to},
      {"CONCATENATION", import_concatenation},
      {"DEPTH_TO_SPACE", import_depth_shuffle<depth_to_space>},
      {"DILATE", import_dilate},
      {"DYNAMIC_UPDATE_SLICE", import_dynamic_update_slice},
      {"EXPAND_DIMS", import_expand_dims},
      {"FILL", import_fill},
      {"MIRROR_PAD", import_mirror_pad},
      {"PACK", import_pack},
      {"PAD", import_pad},
      {"PADV2", import_pad},
      {"RANK", import_rank},
      {"RESHAPE", import_reshape},
      {"REVERSE_V2", import_reverse},
      {"SHAPE", import_shape},
      {"SLICE", import_slice},
      {"SPACE_TO_BATCH_ND", import_batch_shuffle<space_to_batch>},
      {"SPACE_TO_DEPTH", import_depth_shuffle<space_to_depth>},
      {"SPLIT", import_split},
      {"SPLIT_V", import_split_v},
      {"SQUEEZE", import_squeeze},
      {"STRIDED_SLICE", import_strided_slice},
      {"TILE", import_tile},
      {"TRANSPOSE", import_transpose},
      {"UNPACK", import_unpack},
      {"ZEROS_LIKE", import_zeros_like},
  };
}

}  // namespace kiln::tflite

#include "emit/tflite/file/versions.h"

#include <algorithm>
#include <array>

namespace kiln::emit_tflite {
namespace {

int cast_version(DType dtype) {
  switch (dtype) {
    case DType::BFloat16:
      return 7;
    case DType::Float16:
      return 5;
    case DType::UInt16:
      return 4;
    case DType::Int8:
      return 3;
    case DType::UInt32:
      return 2;
    default:
      return 1;
  }
}

/// A kernel's version, if the op uses what came with that version.
int since(int version, bool is_used) {
  return is_used ? version : 1;
}

/// The versions with which an op came to take quantised integers of 8 and of 16 bits.
struct IntegerVersions {
  Builtin code;
  int bytes;
  int words;
};

constexpr auto kIntegerVersions = std::to_array<IntegerVersions>({
    {Builtin::ADD, 2, 3},
    {Builtin::AVERAGE_POOL_2D, 2, 3},
    {Builtin::BATCH_MATMUL, 2, 3},
    {Builtin::BROADCAST_TO, 3, 3},
    {Builtin::CONCATENATION, 2, 3},
    {Builtin::CONV_2D, 3, 4},
    {Builtin::DEPTHWISE_CONV_2D, 3, 5},
    {Builtin::DEQUANTIZE, 2, 3},
    {Builtin::FILL, 3, 3},
    {Builtin::FULLY_CONNECTED, 4, 7},
    {Builtin::GATHER, 2, 4},
    {Builtin::GATHER_ND, 1, 3},
    {Builtin::GELU, 2, 2},
    {Builtin::LEAKY_RELU, 1, 2},
    {Builtin::LOGISTIC, 2, 3},
    {Builtin::MAXIMUM, 2, 4},
    {Builtin::MAX_POOL_2D, 2, 3},
    {Builtin::MEAN, 2, 3},
    {Builtin::MINIMUM, 2, 4},
    {Builtin::MIRROR_PAD, 2, 3},
    {Builtin::MUL, 3, 4},
    {Builtin::PAD, 2, 3},
    {Builtin::PADV2, 2, 3},
    {Builtin::QUANTIZE, 1, 2},
    {Builtin::REDUCE_MAX, 2, 3},
    {Builtin::REDUCE_MIN, 2, 3},
    {Builtin::RELU, 2, 3},
    {Builtin::RELU6, 2, 3},
    {Builtin::RESIZE_BILINEAR, 2, 4},
    {Builtin::RESIZE_NEAREST_NEIGHBOR, 2, 4},
    {Builtin::REVERSE_V2, 3, 1},
    {Builtin::SLICE, 2, 4},
    {Builtin::SOFTMAX, 2, 3},
    {Builtin::STRIDED_SLICE, 2, 1},
    {Builtin::SUB, 2, 5},
    {Builtin::TANH, 2, 3},
    {Builtin::TRANSPOSE, 2, 5},
});

int quantized_version(const Operator& op, const Subgraph& subgraph) {
  const bool has_weights = op.code == Builtin::CONV_2D || op.code == Builtin::FULLY_CONNECTED;
  const TensorRecord& input = subgraph.tensors[op.inputs[0]];
  if (has_weights && input.dtype == DType::Float32 &&
      subgraph.tensors[op.inputs[1]].dtype == DType::Int8) {
    return op.code == Builtin::CONV_2D ? 5 : 12;
  }
  if (op.code == Builtin::DEQUANTIZE && (!input.quantization || input.quantization->per_axis())) {
    return input.quantization ? 5 : 3;
  }
  const auto* row = std::ranges::find(kIntegerVersions, op.code, &IntegerVersions::code);
  if (row == kIntegerVersions.end()) {
    return 1;
  }
  const TensorRecord& data =
      op.code == Builtin::DEQUANTIZE ? input : subgraph.tensors[op.outputs[0]];
  return std::max(since(row->bytes, data.dtype == DType::Int8),
                  since(row->words, data.dtype == DType::Int16));
}

int plain_version(const Operator& op, const Subgraph& subgraph) {
  const TensorRecord& input = subgraph.tensors[op.inputs[0]];
  const OperatorOptions& options = op.options;
  const bool is_bool = input.dtype == DType::Bool;
  const bool is_int64 = input.dtype == DType::Int64;
  const size_t rank = input.shape.size();
  switch (op.code) {
    case Builtin::ADD:
    case Builtin::SUB:
      return since(4, is_int64);
    case Builtin::MUL:
      return since(5, is_int64);
    case Builtin::BROADCAST_TO:
      return 2;
    case Builtin::CAST:
      return std::max(cast_version(input.dtype),
                      cast_version(subgraph.tensors[op.outputs[0]].dtype));
    case Builtin::CONV_2D:
      return since(6, input.shape.back() != subgraph.tensors[op.inputs[1]].shape.back());
    case Builtin::DEPTHWISE_CONV_2D:
      return since(2, options.dilations != OperatorOptions{}.dilations);
    case Builtin::FILL:
      return since(2, subgraph.tensors[op.inputs[1]].dtype == DType::Bool);
    case Builtin::FULLY_CONNECTED:
      return since(5, options.keep_dims);
    case Builtin::GATHER:
      return std::max(since(3, is_bool), since(5, options.batch_axes != 0));
    case Builtin::PAD:
    case Builtin::PADV2:
      return since(4, rank > 4);
    case Builtin::RESIZE_BILINEAR:
      return since(3, options.half_pixel);
    case Builtin::RESIZE_NEAREST_NEIGHBOR:
      return since(3, options.half_pixel || options.align_corners);
    case Builtin::REVERSE_V2:
      return since(2, is_bool);
    case Builtin::SLICE:
      return since(5, rank > 4);
    case Builtin::STRIDED_SLICE:
      return std::max(since(3, is_bool), since(4, rank > 4));
    case Builtin::TRANSPOSE:
      return std::max(since(3, is_bool), since(4, rank > 4));
    default:
      return 1;
  }
}

}  // namespace

int version_of(const Operator& op, const Subgraph& subgraph) {
  return op.inputs.empty() ? 1
                           : std::max(plain_version(op, subgraph), quantized_version(op, subgraph));
}

}  // namespace kiln::emit_tflite

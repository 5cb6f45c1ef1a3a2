#include "emit/tflite/file/versions.h"

#include <algorithm>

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

}  // namespace

int version_of(const Operator& op, const Subgraph& subgraph) {
  if (op.inputs.empty()) {
    return 1;
  }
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

}  // namespace kiln::emit_tflite

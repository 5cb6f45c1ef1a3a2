#include "import/tensorflow/select/tensor_types.h"

#include <algorithm>
#include <array>

#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/structure_table.h"
#include "import/tensorflow/flow/words.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

/// Outputs whose type is not the one that the usual attributes give.
struct TypeRule {
  std::string_view ops;
  /// The rule holds from this output on. Of several rules for an op, the first that holds wins.
  int first_output;
  DType fallback;
  std::string_view attribute;
};

constexpr std::array<TypeRule, 21> kTypeRules{{
    {"AsString DecodeBase64 EncodeBase64 ReduceJoin RegexReplace StaticRegexReplace StringJoin "
     "StringLower StringStrip StringUpper Substr UnicodeEncode UnicodeTranscode "
     "UnsortedSegmentJoin",
     0, DType::String},
    {"RegexFullMatch StaticRegexFullMatch", 0, DType::Bool},
    {"StringLength", 0, DType::Int32},
    {"Equal NotEqual Less LessEqual Greater GreaterEqual ApproximateEqual LogicalAnd LogicalOr "
     "LogicalNot IsNan IsInf IsFinite All Any InTopK InTopKV2 LoopCond",
     0, DType::Bool},
    {"DecodeJpeg DecodeAndCropJpeg DecodePng DecodeBmp DecodeGif DecodeImage", 0, DType::UInt8,
     "dtype"},
    {"CombinedNonMaxSuppression", 3, DType::Int32},
    {"NonMaxSuppressionV5", 2, DType::Int32},
    {"NonMaxSuppressionV5", 1, DType::Float32, "T"},
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
     "NonMaxSuppressionV5 Rank Size Shape ShapeN Bucketize TensorListLength TensorArraySizeV3",
     0, DType::Int32, "out_type"},
    {"Where StringToHashBucket StringToHashBucketFast StringToHashBucketStrong", 0, DType::Int64},
    {"ArgMax ArgMin", 0, DType::Int64, "output_type"},
    {"Multinomial", 0, DType::Int64, "output_dtype"},
    {"TopK TopKV2 Merge DecodeWav", 1, DType::Int32, "index_type"},
    {"Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", 1, DType::Int32, "out_idx"},
    {"MaxPoolWithArgmax", 1, DType::Int64, "Targmax"},
    {"Range UnravelIndex", 0, DType::Int32, "Tidx"},
    {"BroadcastArgs InvertPermutation", 0, DType::Int32, "T"},
    {"ResizeBilinear ResizeBicubic ResizeArea CropAndResize Dequantize", 0, DType::Float32,
     "dtype"},
    {"FusedBatchNormV2 FusedBatchNormV3 QuantizeV2", 1, DType::Float32},
    {"Real Imag Angle ComplexAbs", 0, DType::Float32, "Tout"},
    {"Complex FFT FFT2D FFT3D IFFT IFFT2D IFFT3D RFFT RFFT2D RFFT3D", 0, DType::Complex64},
}};

/// The attributes that give the type of an op's outputs, the most specific first.
constexpr std::string_view kOutputAttributes =
    "dtype DstT type out_type Tout element_dtype T Tparams component_types output_types dtypes";

/// What an op's inputs must be. Of several rules for an op, the first that holds wins.
struct InputRule {
  std::string_view ops;
  /// The rule holds from this input on; -1 stands for the last one alone.
  int first_input;
  /// The attribute that holds the type, and the type if there is none.
  std::string_view attribute;
  std::optional<DType> fallback;
};

/// Without a rule, an op's first input has the type T, and nothing is known of the others.
constexpr std::array<InputRule, 27> kInputRules{{
    {"Cast", 0, "SrcT"},
    {"ConcatV2", -1, "Tidx", DType::Int32},
    {"Concat Fill Select SelectV2 Split", 1, "T"},
    {"Add AddN AddV2 ApproximateEqual Atan2 BatchMatMul BatchMatMulV2 BiasAdd BitwiseAnd BitwiseOr "
     "BitwiseXor ClipByValue Complex ConcatV2 Conv2D Conv3D DepthwiseConv2dNative Div DivNoNan "
     "Einsum Equal FloorDiv FloorMod Greater GreaterEqual LeftShift Less LessEqual MatMul Maximum "
     "Merge Minimum Mod Mul MulNoNan NotEqual Pack Pow RealDiv RightShift ShapeN SquaredDifference "
     "Sub TruncateDiv TruncateMod Xdivy Xlog1py Xlogy",
     0, "T"},
    {"Assign AssignAdd AssignSub", 1, "T"},
    {"AssignVariableOp AssignAddVariableOp AssignSubVariableOp PlaceholderWithDefault", -1,
     "dtype"},
    {"GatherV2", 2, "Taxis"},
    {"ResourceGather ResourceGatherNd Gather GatherNd GatherV2", 1, "Tindices"},
    {"Gather GatherNd GatherV2", 0, "Tparams"},
    {"OneHot", 2, "T"},
    {"OneHot", 1, "", DType::Int32},
    {"OneHot", 0, "TI", DType::Int64},
    {"Reshape", 1, "Tshape", DType::Int32},
    {"Slice StridedSlice", 1, "Index"},
    {"Tile", 1, "Tmultiples", DType::Int32},
    {"All Any ArgMax ArgMin BroadcastTo Max Mean Min Prod Sum", 1, "Tidx", DType::Int32},
    {"Range", 0, "Tidx", DType::Int32},
    {"Fill", 0, "index_type", DType::Int32},
    {"ScatterNd SparseToDense", 0, "Tindices"},
    {"Switch", 1, "", DType::Bool},
    {"All Any LogicalAnd LogicalNot LogicalOr Select SelectV2", 0, "", DType::Bool},
    {"CropAndResize", 3, "", DType::Int32},
    {"CropAndResize", 1, "", DType::Float32},
    {"AudioSpectrogram FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars "
     "FakeQuantWithMinMaxVarsPerChannel",
     0, "", DType::Float32},
    {"IdentityN StatelessWhile While", 0, "T"},
    {"PartitionedCall StatefulPartitionedCall", 0, "Tin"},
    // Their T is not the type of their first input.
    {"Assert AvgPool3DGrad AvgPoolGrad Bincount Concat Conv2DBackpropInput "
     "Conv3DBackpropInputV2 DenseBincount DepthwiseConv2dNativeBackpropInput DynamicStitch "
     "ParallelDynamicStitch ResizeBicubicGrad ResizeBilinearGrad SetSize Split",
     0, ""},
}};

/// The type in an attribute, or element `index` of its list of types.
std::optional<TensorType> type_in(const proto::NodeDef& node, std::string_view attribute,
                                  int index) {
  const proto::AttrValue* value = find_entry(node.attr(), attribute);
  if (value != nullptr && value->has_type()) {
    return TensorType{to_dtype(value->type())};
  }
  if (value != nullptr && index < value->list().type_size()) {
    return TensorType{to_dtype(value->list().type(index))};
  }
  return std::nullopt;
}

/// The type that a supported op asks of its input at `position`, if that is known.
std::optional<TensorType> input_type(const proto::NodeDef& node, int position) {
  const auto is_data = [](const std::string& input) { return !input.starts_with('^'); };
  const auto count = std::count_if(node.input().begin(), node.input().end(), is_data);
  for (const InputRule& rule : kInputRules) {
    const bool holds = rule.first_input < 0 ? position + 1 == count : position >= rule.first_input;
    if (holds && has_word(rule.ops, node.op())) {
      const std::optional<TensorType> type = type_in(node, rule.attribute, position);
      return type || !rule.fallback ? type : TensorType{rule.fallback};
    }
  }
  const bool is_plain = !node.op().starts_with("Sparse") && !node.op().starts_with("Ragged") &&
                        !node.op().starts_with("Resource") && !node.op().starts_with("TensorArray");
  return position == 0 && is_plain ? type_in(node, "T", 0) : std::nullopt;
}

/// Whether the output is a handle, a flow or a list, though the op has the type of its elements.
bool makes_container(std::string_view op, int index) {
  if (op.find("TensorList") != std::string_view::npos || op.starts_with("TensorArray")) {
    const auto contains = [&](std::string_view text) { return op.find(text) != op.npos; };
    constexpr std::array<std::string_view, 8> kReads{"Concat", "ElementShape", "Gather", "GetItem",
                                                     "Length", "Read",         "Size",   "Stack"};
    return std::ranges::none_of(kReads, contains) && !(op == "TensorListPopBack" && index == 1);
  }
  return op == "VarHandleOp" || op.find("HashTable") != std::string_view::npos ||
         op.ends_with("Dataset") || op.ends_with("QueueV2") || op.starts_with("IteratorV");
}

/// The same for a tensor that control flow may have handed on.
bool is_container(const NodeIndex& nodes, SourceTensor tensor) {
  constexpr int kLongestChain = 256;
  for (int steps = 0; steps < kLongestChain; ++steps) {
    const std::string& op = nodes[tensor.node].op();
    const std::optional<SourceTensor> input = nodes.input(tensor.node, 0);
    const bool hands_on = has_word("Enter Exit Identity NextIteration Switch", op) ||
                          (op == "Merge" && tensor.index == 0);
    if (!hands_on || !input) {
      return makes_container(op, tensor.index);
    }
    tensor = *input;
  }
  return false;
}

bool has_row(std::string_view op) {
  return find_structure_row(op) != nullptr || find_op_row(op) != nullptr;
}

}  // namespace

std::optional<TensorType> TensorTypes::from_readers(SourceTensor tensor) const {
  if (readers_.empty()) {
    readers_ = nodes_.readers();
  }
  for (const int reader : readers_[tensor.node]) {
    const proto::NodeDef& node = nodes_[reader];
    const auto function = functions_.find(node.op());
    for (int position = 0; position < node.input_size(); ++position) {
      if (nodes_.input(reader, position) != tensor) {
        continue;
      }
      if (function != functions_.end()) {
        const auto& parameters = function->second->signature().input_arg();
        if (position < parameters.size()) {
          return TensorType{to_dtype(parameters[position].type())};
        }
      } else if (const auto type = input_type(node, position); type && has_row(node.op())) {
        return type;
      }
    }
  }
  return std::nullopt;
}

TensorType TensorTypes::of(SourceTensor tensor) const {
  const proto::NodeDef& node = nodes_[tensor.node];
  if (is_container(nodes_, tensor)) {
    return {};
  }
  for (const TypeRule& rule : kTypeRules) {
    if (tensor.index >= rule.first_output && has_word(rule.ops, node.op())) {
      return {SourceNode(node).dtype(rule.attribute, rule.fallback)};
    }
  }
  if (const auto function = functions_.find(node.op()); function != functions_.end()) {
    const auto& results = function->second->signature().output_arg();
    if (tensor.index < results.size()) {
      return {to_dtype(results[tensor.index].type())};
    }
  }
  // What the attributes of an unknown op mean is less sure than what its readers ask for.
  const bool is_supported = has_row(node.op());
  std::optional<TensorType> type = is_supported ? std::nullopt : from_readers(tensor);
  for (std::string_view names = kOutputAttributes; !type && !names.empty();) {
    type = type_in(node, take_word(names, ' '), tensor.index);
  }
  if (!type && is_supported) {
    // The supported ops that have no type, or whose type was left out as the default, give floats.
    return from_readers(tensor).value_or(TensorType{DType::Float32});
  }
  return type.value_or(TensorType{.is_known = false});
}

}  // namespace kiln::tf

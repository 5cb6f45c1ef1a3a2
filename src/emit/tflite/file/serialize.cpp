#include "emit/tflite/file/serialize.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "emit/tflite/file/versions.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

constexpr uint32_t kFormatVersion = 3;
constexpr int8_t kHandleType = 13;
constexpr int8_t kNibbleType = 17;
/// Kernels load weights in place, as vectors.
constexpr size_t kAlignment = 16;
constexpr int64_t kLargestExtent = std::numeric_limits<int32_t>::max();
/// Offsets have 31 bits. The rest is room for the graph.
constexpr size_t kMostWeightBytes = size_t{2000} << 20;

int8_t type_code(DType dtype) {
  // In the order of DType.
  constexpr std::array<int8_t, 14> kCodes{6, 9, 7, 2, 4, 3, 16, 15, 12, 1, 18, 0, 10, 8};
  return kCodes.at(static_cast<size_t>(dtype));
}

/// What the file gives as an extent until the inputs are resized: its value where each open extent
/// is 1, so that the tensors of a subgraph agree with each other.
int32_t initial_extent(const Dim& dim) {
  const int64_t extent = dim.evaluate([](const Atom& symbol) {
    return std::clamp<int64_t>(1, symbol.bounds.lower, symbol.bounds.upper);
  });
  if (extent > kLargestExtent) {
    fail("TFLite cannot hold a tensor with an extent of {}", extent);
  }
  return static_cast<int32_t>(dim.is_constant() ? extent : std::max<int64_t>(extent, 1));
}

struct WrittenOptions {
  wire::Options kind = wire::Options::NONE;
  Offset<void> table;
};

WrittenOptions write_options(FlatBufferBuilder& out, const Operator& op, const Subgraph& subgraph) {
  using Kind = wire::Options;
  const OperatorOptions& o = op.options;
  const auto activation = static_cast<int8_t>(o.activation);
  const auto written = [](Kind kind, auto table) { return WrittenOptions{kind, table.Union()}; };
  const auto result_type = [&](Kind kind) {
    const DType dtype = subgraph.tensors[op.outputs[0]].dtype;
    return written(kind, wire::CreateResultTypeOptions(out, type_code(dtype)));
  };
  const auto channels = [&](int32_t tensor) { return subgraph.tensors[tensor].shape.back(); };
  switch (op.code) {
    case Builtin::ADD:
    case Builtin::SUB: {
      // The kernel for powers of two takes only some of them.
      const bool may_shift = subgraph.tensors[op.outputs[0]].dtype != DType::Int16;
      return written(op.code == Builtin::ADD ? Kind::Add : Kind::Sub,
                     wire::CreateAddOptions(out, activation, may_shift));
    }
    case Builtin::MUL:
      return written(Kind::Mul, wire::CreateActivationOptions(out, activation));
    case Builtin::DIV:
      return written(Kind::Div, wire::CreateActivationOptions(out, activation));
    case Builtin::CONV_2D:
      return written(Kind::Conv,
                     wire::CreateConvOptions(out, o.valid_padding, o.strides[2], o.strides[1],
                                             activation, o.dilations[2], o.dilations[1]));
    case Builtin::DEPTHWISE_CONV_2D: {
      const int32_t multiplier =
          initial_extent(floor_div(channels(op.inputs[1]), channels(op.inputs[0])));
      return written(Kind::Depthwise, wire::CreateDepthwiseOptions(
                                          out, o.valid_padding, o.strides[2], o.strides[1],
                                          multiplier, activation, o.dilations[2], o.dilations[1]));
    }
    case Builtin::CONV_3D:
      return written(
          Kind::Conv3d,
          wire::CreateConv3dOptions(out, o.valid_padding, o.strides[0], o.strides[2], o.strides[1],
                                    activation, o.dilations[0], o.dilations[2], o.dilations[1]));
    case Builtin::AVERAGE_POOL_2D:
    case Builtin::MAX_POOL_2D:
      return written(Kind::Pool,
                     wire::CreatePoolOptions(out, o.valid_padding, o.strides[2], o.strides[1],
                                             o.window[2], o.window[1], activation));
    case Builtin::FULLY_CONNECTED:
      return written(Kind::Dense,
                     wire::CreateDenseOptions(out, activation, false, o.keep_dims, o.asymmetric));
    case Builtin::BATCH_MATMUL:
      return written(Kind::MatMul, wire::CreateMatMulOptions(out, o.transpose_a, o.transpose_b));
    case Builtin::SVDF:
      return written(Kind::Svdf, wire::CreateSvdfOptions(out, /*rank=*/1));
    case Builtin::RANDOM_UNIFORM:
      return written(Kind::Random, wire::CreateRandomOptions(out));
    case Builtin::SOFTMAX:
      return written(Kind::Softmax, wire::CreateSoftmaxOptions(out, 1));
    case Builtin::LEAKY_RELU:
      return written(Kind::LeakyRelu, wire::CreateLeakyReluOptions(out, o.alpha));
    case Builtin::FAKE_QUANT:
      return written(Kind::FakeQuant, wire::CreateFakeQuantOptions(out, o.lowest, o.highest, 8));
    case Builtin::GELU:
      return written(Kind::Gelu, wire::CreateGeluOptions(out, o.approximate));
    case Builtin::CONCATENATION:
      return written(Kind::Concat, wire::CreateConcatOptions(out, o.axis));
    case Builtin::GATHER:
      return written(Kind::Gather, wire::CreateTwoAxesOptions(out, o.axis, o.batch_axes));
    case Builtin::STRIDED_SLICE:
      return written(Kind::StridedSlice, wire::CreateStridedSliceOptions(out, 0, o.end_mask));
    case Builtin::SQUEEZE:
      return written(Kind::Squeeze, wire::CreateIntegersOptions(out));
    case Builtin::MIRROR_PAD:
      return written(Kind::MirrorPad, wire::CreateModeOptions(out, o.symmetric ? 1 : 0));
    case Builtin::MEAN:
    case Builtin::SUM:
    case Builtin::REDUCE_PROD:
    case Builtin::REDUCE_MIN:
    case Builtin::REDUCE_MAX:
    case Builtin::REDUCE_ALL:
    case Builtin::REDUCE_ANY:
      return written(Kind::Reduce, wire::CreateReduceOptions(out, o.keep_dims));
    case Builtin::CUMSUM:
      return written(Kind::Cumsum, wire::CreateCumsumOptions(out, o.exclusive, o.reverse));
    case Builtin::ARG_MAX:
      return result_type(Kind::ArgMax);
    case Builtin::ARG_MIN:
      return result_type(Kind::ArgMin);
    case Builtin::SHAPE:
      return result_type(Kind::Shape);
    case Builtin::UNIQUE:
      return written(Kind::Unique, wire::CreateUniqueOptions(out));
    case Builtin::RESIZE_BILINEAR:
      return written(Kind::ResizeBilinear,
                     wire::CreateResizeBilinearOptions(out, o.align_corners, o.half_pixel));
    case Builtin::RESIZE_NEAREST_NEIGHBOR:
      return written(Kind::ResizeNearest,
                     wire::CreateResizeNearestOptions(out, o.align_corners, o.half_pixel));
    case Builtin::IF:
    case Builtin::WHILE:
      return written(op.code == Builtin::IF ? Kind::If : Kind::While,
                     wire::CreateTwoSubgraphsOptions(out, o.subgraphs[0], o.subgraphs[1]));
    case Builtin::CALL_ONCE:
      return written(Kind::CallOnce, wire::CreateOneSubgraphOptions(out, o.subgraphs[0]));
    case Builtin::VAR_HANDLE:
      return written(Kind::Variable,
                     wire::CreateVariableOptionsDirect(out, "", o.variable.c_str()));
    default:
      return {};
  }
}

class Serializer {
 public:
  explicit Serializer(const File& file) : file_(file) {}

  std::string run() {
    write_buffers();
    std::vector<Offset<wire::Subgraph>> subgraphs;
    subgraphs.reserve(file_.subgraphs.size());
    for (const Subgraph& subgraph : file_.subgraphs) {
      subgraphs.push_back(write(subgraph));
    }
    std::vector<Offset<wire::Signature>> signatures;
    signatures.reserve(file_.signatures.size());
    for (const Signature& signature : file_.signatures) {
      signatures.push_back(write(signature));
    }
    std::vector<Offset<wire::Opcode>> opcodes;
    for (const auto& [builtin, version] : opcodes_) {
      const auto code = static_cast<int32_t>(builtin);
      const auto narrow = std::min(builtin, Builtin::PLACEHOLDER_FOR_GREATER_OP_CODES);
      opcodes.push_back(wire::CreateOpcode(out_, static_cast<int8_t>(narrow), 0, version, code));
    }
    std::vector<Offset<wire::NamedIndex>> metadata;
    for (const auto& [name, bytes] : file_.metadata) {
      metadata.push_back(wire::CreateNamedIndexDirect(out_, name.c_str(), buffers_.size()));
      write_buffer(bytes.data(), bytes.size());
    }
    wire::FinishModelBuffer(
        out_, wire::CreateModelDirect(out_, kFormatVersion, &opcodes, &subgraphs,
                                      "Converted by Tensorkiln", &buffers_,
                                      metadata.empty() ? nullptr : &metadata, &signatures));
    return {reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()};
  }

 private:
  /// A FlatBuffer grows towards its start, so this puts the weights at the end of the file.
  void write_buffers() {
    buffers_.push_back(wire::CreateBuffer(out_));  // Buffer 0 stands for "no data".
    for (const Subgraph& subgraph : file_.subgraphs) {
      for (const TensorRecord& tensor : subgraph.tensors) {
        if (tensor.constant < 0 || !buffer_of_.emplace(tensor.constant, buffers_.size()).second) {
          continue;
        }
        const Array& array = file_.constants[tensor.constant];
        write_buffer(array.data(), array.byte_size());
      }
    }
  }

  void write_buffer(const void* data, size_t size) {
    if (out_.GetSize() + size > kMostWeightBytes) {
      fail("the weights take more than the 2 GB that a TFLite FlatBuffer can hold");
    }
    out_.ForceVectorAlignment(size, 1, kAlignment);
    buffers_.push_back(
        wire::CreateBuffer(out_, out_.CreateVector(static_cast<const uint8_t*>(data), size)));
  }

  Offset<wire::Tensor> write(const TensorRecord& tensor) {
    std::vector<int32_t> shape;
    std::vector<int32_t> open_shape;
    for (const Dim& dim : tensor.shape) {
      shape.push_back(initial_extent(dim));
      open_shape.push_back(dim.is_constant() ? shape.back() : -1);
    }
    const auto written_shape = out_.CreateVector(shape);
    const auto name = out_.CreateSharedString(tensor.name);
    const auto signature = is_static(tensor.shape) ? 0 : out_.CreateVector(open_shape);
    const auto quantization = write_quantization(tensor);
    const int8_t type = tensor.block_scales >= 0 ? kNibbleType : type_code(tensor.dtype);
    return wire::CreateTensor(out_, written_shape, tensor.is_handle ? kHandleType : type,
                              tensor.constant < 0 ? 0 : buffer_of_.at(tensor.constant), name,
                              quantization, tensor.is_recurrent, 0, signature, /*has_rank=*/true);
  }

  Offset<wire::Quantization> write_quantization(const TensorRecord& tensor) {
    if (tensor.block_scales >= 0) {
      const auto blocks = wire::CreateBlocks(out_, tensor.block_scales, -1, kBlockSize);
      return wire::CreateQuantization(out_, 0, 0, wire::Scheme::Blocks, blocks.Union());
    }
    if (!tensor.quantization) {
      return 0;
    }
    const auto& [scales, zero_points, axis] = *tensor.quantization;
    // Eight bytes of zero for each channel would outweigh a depthwise filter, so tensors share
    // them.
    auto& shared = zero_points_[zero_points];
    shared = shared.IsNull() ? out_.CreateVector(zero_points) : shared;
    return wire::CreateQuantization(out_, out_.CreateVector(scales), shared, wire::Scheme::NONE, 0,
                                    axis);
  }

  Offset<wire::Operator> write(const Operator& op, const Subgraph& subgraph) {
    auto opcode = std::ranges::find(opcodes_, op.code, &std::pair<Builtin, int>::first);
    if (opcode == opcodes_.end()) {
      opcode = opcodes_.emplace(opcode, op.code, 1);
    }
    opcode->second = std::max(opcode->second, version_of(op, subgraph));
    const WrittenOptions options = write_options(out_, op, subgraph);
    return wire::CreateOperatorDirect(out_, opcode - opcodes_.begin(), &op.inputs, &op.outputs,
                                      options.kind, options.table);
  }

  Offset<wire::Subgraph> write(const Subgraph& subgraph) {
    std::vector<Offset<wire::Tensor>> tensors;
    tensors.reserve(subgraph.tensors.size());
    for (const TensorRecord& tensor : subgraph.tensors) {
      tensors.push_back(write(tensor));
    }
    std::vector<Offset<wire::Operator>> operators;
    operators.reserve(subgraph.operators.size());
    for (const Operator& op : subgraph.operators) {
      operators.push_back(write(op, subgraph));
    }
    return wire::CreateSubgraphDirect(out_, &tensors, &subgraph.inputs, &subgraph.outputs,
                                      &operators, subgraph.name.c_str());
  }

  Offset<wire::Signature> write(const Signature& signature) {
    const auto name = [&](const std::vector<SignatureEntry>& entries,
                          const std::vector<int32_t>& tensors) {
      std::vector<Offset<wire::NamedIndex>> named;
      named.reserve(entries.size());
      for (const auto& [key, position] : entries) {
        named.push_back(wire::CreateNamedIndexDirect(out_, key.c_str(), tensors[position]));
      }
      return named;
    };
    const Subgraph& subgraph = file_.subgraphs[signature.subgraph];
    const auto inputs = name(signature.inputs, subgraph.inputs);
    const auto outputs = name(signature.outputs, subgraph.outputs);
    return wire::CreateSignatureDirect(out_, &inputs, &outputs, signature.key.c_str(),
                                       signature.subgraph);
  }

  const File& file_;
  FlatBufferBuilder out_;
  std::vector<Offset<wire::Buffer>> buffers_;
  std::map<int, uint32_t> buffer_of_;
  std::map<std::vector<int64_t>, Offset<flatbuffers::Vector<int64_t>>> zero_points_;
  /// Each op that is used, with the highest version that any use needs.
  std::vector<std::pair<Builtin, int>> opcodes_;
};

}  // namespace

std::string serialize(const File& file) {
  return Serializer(file).run();
}

}  // namespace kiln::emit_tflite

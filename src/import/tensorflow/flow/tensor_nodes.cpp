// ParseTensor, whose result has a rank that only the nodes around it can tell.

#include <algorithm>

#include "compose/text/calls.h"
#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/importer.h"
#include "import/tensorflow/flow/structure_table.h"

namespace kiln::tf {
namespace {

constexpr int64_t kMostAxes = 8;

/// The settings of runtime/text/tensor.c.
std::vector<int64_t> tensor_settings(const SourceNode& node, DType dtype) {
  constexpr int64_t kVarint = 0;
  const auto with = [&](int64_t field, int64_t kind) -> std::vector<int64_t> {
    return {find_entry(node.definition().attr(), "out_type")->type(),
            dtype == DType::String ? 0 : size_of(dtype), field, kind};
  };
  switch (dtype) {
    case DType::Float32:
      return with(proto::Tensor::kFloatValFieldNumber, 5);
    case DType::Float64:
      return with(proto::Tensor::kDoubleValFieldNumber, 1);
    case DType::Complex64:  // Its pairs of floats come packed.
      return with(proto::Tensor::kScomplexValFieldNumber, 1);
    case DType::String:
      return with(proto::Tensor::kStringValFieldNumber, 2);
    case DType::Int64:
      return with(proto::Tensor::kInt64ValFieldNumber, kVarint);
    case DType::Bool:
      return with(proto::Tensor::kBoolValFieldNumber, kVarint);
    case DType::Float16:
    case DType::BFloat16:
      return with(proto::Tensor::kHalfValFieldNumber, kVarint);
    case DType::UInt32:
      return with(proto::Tensor::kUint32ValFieldNumber, kVarint);
    case DType::UInt64:
      return with(proto::Tensor::kUint64ValFieldNumber, kVarint);
    default:
      return with(proto::Tensor::kIntValFieldNumber, kVarint);
  }
}

/// The shape that the node or an EnsureShape of it declares, or else a guess. Nothing if only
/// Reshapes read it.
PartialShape declared_shape(const Invocation& call, Value found_rank) {
  const std::vector<PartialShape> annotated = call.node.shapes("_output_shapes");
  if (!annotated.empty() && annotated[0]) {
    return annotated[0];
  }
  bool needs_shape = false;
  for (const FlowNode& reader : call.dataflow->nodes) {
    const auto is_ours = [&](Edge input) {
      return &call.dataflow->nodes[input.node] == &call.flow;
    };
    if (std::ranges::none_of(reader.inputs, is_ours)) {
      continue;
    }
    if (reader.op == "EnsureShape" && SourceNode(*reader.definition).shape("shape")) {
      return SourceNode(*reader.definition).shape("shape");
    }
    needs_shape = needs_shape || reader.op != "Reshape" || is_ours(reader.inputs.back());
  }
  if (!needs_shape) {
    return std::nullopt;
  }
  if (call.importer.ranks == nullptr) {
    return std::vector<int64_t>{-1};
  }
  const RankGuesses::Guess guess = call.importer.ranks->for_node(call.node.definition());
  for (int rank = 0; rank <= kMostAxes; ++rank) {
    if (rank != guess.rank) {
      call.b.assert_all(call.b.not_equal(found_rank, call.b.integer(DType::Int64, rank)),
                        fmt::format("the parsed tensor was taken to have rank {}, but {}",
                                    guess.rank, describe_found_rank(guess.number, rank)));
    }
  }
  return std::vector<int64_t>(guess.rank, -1);
}

Items parse_tensor(const Invocation& call) {
  Builder& b = call.b;
  const Value record = require_one_string(b, call.tensor(0), "the serialised tensor");
  const DType dtype = call.node.dtype("out_type");
  const std::vector<int64_t> settings = tensor_settings(call.node, dtype);
  const std::vector<Dim> sizes = b.to_dims(
      measure(b, Routine::ParseTensor, 2 + kMostAxes, {record}, settings), {0, INT32_MAX});
  // Other bytes than 0 and 1 must not become Bool.
  const Type stored{dtype == DType::Bool ? DType::UInt8 : dtype, {sizes[0]}};
  const Value elements =
      b.cast(b.call({Routine::ParseTensor, settings, {stored}}, {record})[0], dtype);
  const Value rank = b.from_dim(sizes[1], DType::Int64);
  const PartialShape declared = declared_shape(call, rank);
  if (!declared) {
    return {elements};
  }
  b.assert_all(b.equal(rank, b.integer(DType::Int64, std::ssize(*declared))),
               fmt::format("the parsed tensor does not have rank {}", declared->size()));
  Shape shape;
  for (const int64_t extent : *declared) {
    const Dim& found = sizes.at(2 + shape.size());
    shape.push_back(extent < 0 ? found : extent);
    b.require_equal(found, shape.back(), "the extents of the parsed tensor and of the model's");
  }
  return {b.reshape(elements, shape)};
}

}  // namespace

StructureRows tensor_nodes() {
  return {{"ParseTensor", parse_tensor}};
}

}  // namespace kiln::tf

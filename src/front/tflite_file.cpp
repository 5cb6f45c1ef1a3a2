#include "front/tflite_file.h"

#include "import/tflite/file/tensors.h"
#include "import/tflite/flow/entry_point.h"
#include "model/loaded_model.h"
#include "support/own_copy.h"

namespace kiln {
namespace {

template <typename Integer = int32_t, typename Integers>
std::vector<Integer> listed(const Integers& integers) {
  std::vector<Integer> list(integers.size());
  for (size_t i = 0; i < list.size(); ++i) {
    list[i] = static_cast<Integer>(integers[i]);
  }
  return list;
}

TfliteFile::Signature::Entries entries_of(const std::vector<tflite::SignatureEntry>& entries) {
  TfliteFile::Signature::Entries list;
  for (const auto& [key, tensor] : entries) {
    list.emplace_back(key, tensor);
  }
  return list;
}

TfliteFile::Tensor::Other other_type(tflite::ElementType type) {
  using enum TfliteFile::Tensor::Other;
  if (type == tflite::ElementType::String) {
    return String;
  }
  return type == tflite::ElementType::Complex128 ? Complex128 : Opaque;
}

}  // namespace

TfliteFile::TfliteFile(const Model& model)
    : file_(std::make_shared<tflite::Model>(tflite::read_model(loaded(model).first_file()))) {}

std::vector<TfliteFile::Subgraph> TfliteFile::subgraphs() const {
  std::vector<Subgraph> list;
  list.reserve(file_->subgraphs.size());
  for (const tflite::Subgraph& each : file_->subgraphs) {
    list.push_back({each.tensors.size(), {listed(each.inputs), listed(each.outputs)}});
  }
  return list;
}

std::vector<TfliteFile::Signature> TfliteFile::signatures() const {
  std::vector<Signature> list;
  list.reserve(file_->signatures.size());
  for (const tflite::Signature& each : file_->signatures) {
    list.push_back({each.key, static_cast<int>(each.subgraph), entries_of(each.inputs),
                    entries_of(each.outputs)});
  }
  return list;
}

std::vector<TfliteFile::Operator> TfliteFile::operators(size_t subgraph) const {
  std::vector<Operator> list;
  for (const tflite::Operator& each : file_->subgraphs.at(subgraph).operators) {
    list.push_back({each.op, {listed(each.inputs), listed(each.outputs)}});
  }
  return list;
}

TfliteFile::Tensor TfliteFile::tensor(size_t subgraph, size_t index) const {
  const tflite::Tensor& stored = file_->subgraphs.at(subgraph).tensors.at(index);
  Tensor tensor{.name = stored.name,
                .dtype = tflite::find_dtype(stored),
                .other_type = other_type(stored.type),
                .shape = listed(stored.shape),
                .shape_signature = listed(stored.shape_signature),
                .traversal_order = listed(stored.sparsity.traversal_order),
                .block_axes = listed(stored.sparsity.block_axes)};
  if (!stored.scales.empty() && stored.zero_points.size() > 0) {
    tensor.quantization = {.scales = {stored.scales.begin(), stored.scales.end()},
                           .zero_points = listed<int64_t>(stored.zero_points),
                           .axis = stored.quantized_axis};
  }
  for (const tflite::SparseLevel& level : stored.sparsity.levels) {
    tensor.levels.push_back(
        {level.compressed, level.extent, listed(level.segments), listed(level.indices)});
  }
  return tensor;
}

std::optional<Array> TfliteFile::constant(size_t subgraph, size_t index) const {
  const tflite::Tensor& stored = file_->subgraphs.at(subgraph).tensors.at(index);
  if (stored.data.empty()) {
    return std::nullopt;
  }
  return own_copy(tflite::constant_value(*file_, stored));
}

TfliteFile::Ports TfliteFile::ports(const Model& model) const {
  tflite::Part part = tflite::resolve(*file_, loaded(model).main_cut()->request.selection).part;
  return {std::move(part.inputs), std::move(part.outputs)};
}

}  // namespace kiln

#include "tools/quantize/network/prepare.h"

#include <algorithm>
#include <cstring>

#include "tools/quantize/network/op_traits.h"

namespace kiln::quantizer {
namespace {

using emit_tflite::File;
using emit_tflite::Operator;
using emit_tflite::Subgraph;
using emit_tflite::TensorRecord;

int32_t add_tensor(Subgraph& subgraph, TensorRecord tensor) {
  subgraph.tensors.push_back(std::move(tensor));
  return static_cast<int32_t>(subgraph.tensors.size() - 1);
}

int add_constant(File& file, Array array) {
  file.constants.push_back(std::move(array));
  return static_cast<int>(file.constants.size() - 1);
}

void use_mean(File& file, Subgraph& subgraph, Operator& pool) {
  const Shape& image = subgraph.tensors[pool.inputs[0]].shape;
  if (pool.options.valid_padding && pool.options.activation == emit_tflite::Activation::None &&
      image[1] == pool.options.window[1] && image[2] == pool.options.window[2]) {
    const int axes = add_constant(file, Array::from_integers(DType::Int32, {2}, {{1, 2}}));
    pool.inputs.push_back(add_tensor(subgraph, {"", DType::Int32, {2}, axes}));
    pool.code = Builtin::MEAN;
    pool.options = {.keep_dims = true};
  }
}

bool fold_fill(File& file, Subgraph& subgraph, const Operator& fill) {
  constexpr int64_t kMostElements = 1024;
  TensorRecord& result = subgraph.tensors[fill.outputs[0]];
  const int value = subgraph.tensors[fill.inputs[1]].constant;
  if (value < 0 || result.dtype != DType::Float32 || !is_static(result.shape) ||
      product(result.shape).value() > kMostElements ||
      std::ranges::count(subgraph.outputs, fill.outputs[0]) > 0) {
    return false;
  }
  Array filled(DType::Float32, static_extents(result.shape));
  for (float& element : filled.values<float>()) {
    std::memcpy(&element, file.constants[value].data(), sizeof(element));
  }
  result.constant = add_constant(file, std::move(filled));
  return true;
}

}  // namespace

File prepared(File file) {
  for (Subgraph& subgraph : file.subgraphs) {
    std::vector<Operator> kept;
    for (Operator& op : subgraph.operators) {
      if (op.code == Builtin::AVERAGE_POOL_2D) {
        use_mean(file, subgraph, op);
      } else if (traits_of(op.code).role == OpTraits::Role::Layer &&
                 subgraph.tensors[op.inputs[2]].constant >= 0) {
        op.inputs[2] = add_tensor(subgraph, subgraph.tensors[op.inputs[2]]);
      }
      if (op.code != Builtin::FILL || !fold_fill(file, subgraph, op)) {
        kept.push_back(std::move(op));
      }
    }
    subgraph.operators = std::move(kept);
  }
  return file;
}

}  // namespace kiln::quantizer

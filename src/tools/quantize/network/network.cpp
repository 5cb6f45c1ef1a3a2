#include "tools/quantize/network/network.h"

#include <algorithm>

namespace kiln::quantizer {

Network::Network(File file) : file_(std::move(file)) {
  for (emit_tflite::Subgraph& subgraph : file_.subgraphs) {
    starts_.push_back(static_cast<int>(tensors_.size()));
    for (TensorRecord& tensor : subgraph.tensors) {
      tensors_.push_back(&tensor);
    }
  }
  starts_.push_back(static_cast<int>(tensors_.size()));
  writers_.resize(tensors_.size(), -1);
  readers_.resize(tensors_.size());
  are_outputs_.resize(tensors_.size());
  for (int index = 0; index < std::ssize(file_.subgraphs); ++index) {
    for (const emit_tflite::Operator& op : file_.subgraphs[index].operators) {
      add_step(index, op);
    }
    for (const int output : numbers(index, file_.subgraphs[index].outputs)) {
      are_outputs_[output] = true;
    }
  }
}

void Network::add_step(int subgraph, const emit_tflite::Operator& op) {
  Step step{subgraph, traits_of(op.code), op.options, numbers(subgraph, op.inputs),
            numbers(subgraph, op.outputs)};
  const auto is_fixed = [&](int tensor) {
    const auto is_finite = [](float x) { return std::isfinite(x); };
    return is_constant(tensor) && size(tensor) > 0 &&
           std::ranges::all_of(values(tensor), is_finite);
  };
  const bool has_weights =
      step.role() == Role::Layer && is_fixed(step.inputs[1]) && is_fixed(step.inputs[2]);
  const bool gives_reals = !step.outputs.empty() && is_real(step.outputs[0]);
  if ((step.role() == Role::Layer && !has_weights) ||
      (step.role() == Role::Arithmetic && !gives_reals)) {
    step.traits = {op.code};
  }
  const int place = static_cast<int>(steps_.size());
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    readers_[step.inputs[i]].push_back(place);
    if (is_real(step.inputs[i]) && (step.traits.data >> std::min<size_t>(i, 31) & 1) != 0) {
      step.data.push_back(step.inputs[i]);
    }
  }
  for (const int output : step.outputs) {
    writers_[output] = place;
  }
  steps_.push_back(std::move(step));
}

std::vector<int> Network::numbers(int subgraph, const std::vector<int32_t>& indices) const {
  std::vector<int> all;
  all.reserve(indices.size());
  for (const int32_t index : indices) {
    all.push_back(number(subgraph, index));
  }
  return all;
}

bool Network::is_real(int tensor) const {
  const TensorRecord& record = *tensors_[tensor];
  return record.dtype == DType::Float32 && !record.is_handle && !record.is_recurrent;
}

int64_t Network::channels(int tensor) const {
  const Shape& shape = tensors_[tensor]->shape;
  return !shape.empty() && shape.back().is_constant() ? std::max<int64_t>(shape.back().value(), 1)
                                                      : 1;
}

int64_t Network::size(int tensor) const {
  int64_t count = 1;
  for (const Dim& extent : tensors_[tensor]->shape) {
    count *= extent.is_constant() ? extent.value() : 1;
  }
  return count;
}

bool Network::is_signature(int subgraph) const {
  return std::ranges::count(file_.signatures, subgraph, &emit_tflite::Signature::subgraph) > 0;
}

bool Network::has_state() const {
  return std::ranges::count(steps_, Builtin::READ_VARIABLE, &Step::code) > 0;
}

std::span<const float> Network::values(int constant) const {
  const Array& array = file_.constants[tensors_[constant]->constant];
  return {reinterpret_cast<const float*>(array.data()), array.byte_size() / sizeof(float)};
}

void Network::set_values(int constant, std::span<const float> values) {
  // Other tensors may share the old ones.
  tensors_[constant]->constant = static_cast<int>(file_.constants.size());
  file_.constants.push_back(Array::copy(DType::Float32, {std::ssize(values)}, values.data()));
}

}  // namespace kiln::quantizer

// The writer's core: tensors and operators.

#include "emit/tflite/writer.h"

#include <utility>

namespace kiln::emit_tflite {

Tensor Writer::constant(Array value) {
  Tensor tensor{this, value.dtype(), to_shape(value.shape())};
  tensor.constant = std::move(value);
  return tensor;
}

Tensor Writer::scalar(DType dtype, double value) {
  return constant(Array::from_doubles(dtype, {}, {&value, 1}));
}

Tensor Writer::integer(DType dtype, int64_t value) {
  return constant(Array::from_integers(dtype, {}, {&value, 1}));
}

int32_t Writer::add_tensor(const Type& type) {
  current().tensors.push_back({name_, type.dtype, type.shape});
  return static_cast<int32_t>(current().tensors.size() - 1);
}

Tensor Writer::tensor_at(int32_t index, const Type& type) {
  return {this, type.dtype, type.shape, std::nullopt, scopes_.back().subgraph, index};
}

Tensor Writer::recurrent_state(const Type& type) {
  const int32_t index = add_tensor(type);
  current().tensors.back().is_recurrent = true;
  return tensor_at(index, type);
}

int Writer::intern(const Array& value) {
  const std::string_view bytes(reinterpret_cast<const char*>(value.data()), value.byte_size());
  const auto [entry, is_new] = constant_with_bytes_.emplace(bytes, file_.constants.size());
  if (is_new) {
    file_.constants.push_back(value);
  }
  return entry->second;
}

int32_t Writer::place(const Tensor& tensor) {
  Scope& scope = scopes_.back();
  if (tensor.constant) {
    const int constant = intern(*tensor.constant);
    const auto [entry, is_new] =
        scope.constants.try_emplace({constant, tensor.dtype, tensor.constant->shape()});
    if (is_new) {
      entry->second = add_tensor(tensor.type());
      current().tensors.back().constant = constant;
    }
    return entry->second;
  }
  if (tensor.subgraph == scope.subgraph) {
    return tensor.index;
  }
  const auto [entry, is_new] = scope.captured_at.try_emplace({tensor.subgraph, tensor.index});
  if (is_new) {
    entry->second = add_tensor(tensor.type());
    current().inputs.push_back(entry->second);
    scope.captured.push_back(tensor);
  }
  return entry->second;
}

Tensors Writer::write_several(Builtin code, const Tensors& inputs, const std::vector<Type>& results,
                              OperatorOptions options) {
  Operator op{code, {}, {}, std::move(options)};
  for (const Tensor& input : inputs) {
    op.inputs.push_back(place(input));
  }
  std::vector<int32_t> unshared;
  std::vector<int32_t>& outputs =
      results.empty() || code == Builtin::READ_VARIABLE
          ? unshared
          : scopes_.back().written[{code, op.inputs, results[0].dtype, op.options}];
  if (outputs.empty()) {
    for (const Type& type : results) {
      outputs.push_back(add_tensor(type));
      current().tensors.back().is_handle = code == Builtin::VAR_HANDLE;
    }
    op.outputs = outputs;
    current().operators.push_back(std::move(op));
  }
  Tensors tensors;
  for (size_t i = 0; i < results.size(); ++i) {
    tensors.push_back(tensor_at(outputs[i], results[i]));
  }
  return tensors;
}

Tensor Writer::write(Builtin code, const Tensors& inputs, Type result, OperatorOptions options) {
  return write_several(code, inputs, {std::move(result)}, std::move(options))[0];
}

}  // namespace kiln::emit_tflite

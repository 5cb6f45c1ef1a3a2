// The writer's subgraphs, IF and WHILE.

#include <algorithm>
#include <utility>

#include "emit/tflite/ops/movement.h"
#include "emit/tflite/writer.h"

namespace kiln::emit_tflite {

int Writer::write_subgraph(const std::vector<Type>& parameters, Body body, Tensors& captured,
                           Role role) {
  const std::string name = name_;
  const int index = static_cast<int>(file_.subgraphs.size());
  file_.subgraphs.push_back({.name = "subgraph_" + std::to_string(index)});
  scopes_.push_back({index});
  Tensors arguments;
  for (const Type& type : parameters) {
    arguments.push_back(tensor_at(add_tensor(type), type));
    current().inputs.push_back(arguments.back().index);
  }
  for (const Tensor& tensor : captured) {
    place(tensor);
  }

  Tensors results = body(arguments);
  name_ = name;
  await_checks(results);
  std::vector<int32_t> outputs;
  for (Tensor result : results) {
    // Each output needs memory of its own: a loop overwrites its inputs one by one with them, and
    // a caller finds them by their names.
    const int32_t placed = place(result);
    if (result.constant || std::ranges::count(current().inputs, placed) > 0 ||
        std::ranges::count(outputs, placed) > 0) {
      // No earlier operator may stand in for the copy.
      scopes_.back().written.clear();
      result = copy(result);
    }
    outputs.push_back(place(result));
  }
  if (role == Role::LoopBody) {
    outputs.insert(outputs.end(), current().inputs.begin() + std::ssize(parameters),
                   current().inputs.end());
  }
  // A branch that is not taken, or a loop over nothing, may be given shapes that it cannot work on.
  const auto may_not_suit = [&](int32_t input) {
    const Shape& shape = current().tensors[input].shape;
    return (role == Role::Branch && !is_static(shape)) || may_be_empty(shape);
  };
  if (role != Role::Plain && std::ranges::any_of(current().inputs, may_not_suit)) {
    defer_preparation();
  }
  current().outputs = std::move(outputs);
  captured = std::move(scopes_.back().captured);
  scopes_.pop_back();
  return index;
}

void Writer::defer_preparation() {
  // The interpreter prepares operators only as far as the first whose result's size depends on
  // data.
  scopes_.back().written.clear();
  const auto count = std::ssize(current().operators);
  const Tensor flag = write(Builtin::CAST, {sizes({1})}, {DType::Bool, {1}});
  write(Builtin::WHERE, {flag}, {DType::Int64, {1, 1}});
  std::ranges::rotate(current().operators, current().operators.begin() + count);
}

void Writer::add_unread_inputs(int subgraph, const Tensors& captured, size_t count) {
  Subgraph& target = file_.subgraphs[subgraph];
  for (const Tensor& tensor : std::span(captured).last(count)) {
    target.inputs.push_back(static_cast<int32_t>(target.tensors.size()));
    target.tensors.push_back({name_, tensor.dtype, tensor.shape});
  }
}

int Writer::subgraph(const std::vector<Type>& parameters, Body body) {
  Tensors none;
  return write_subgraph(parameters, body, none, Role::Plain);
}

Tensors Writer::if_else(const Tensor& condition, const std::vector<Type>& results, Body if_true,
                        Body if_false) {
  Tensors inputs;
  const int first = write_subgraph({}, if_true, inputs, Role::Branch);
  const size_t read_by_first = inputs.size();
  const int second = write_subgraph({}, if_false, inputs, Role::Branch);
  add_unread_inputs(first, inputs, inputs.size() - read_by_first);
  inputs.insert(inputs.begin(), condition);
  return write_several(Builtin::IF, inputs, results, {.subgraphs = {first, second}});
}

Tensors Writer::while_loop(const Tensors& initial, const std::vector<Type>& types, Body condition,
                           Body body) {
  Tensors captured;
  const int first = write_subgraph(types, condition, captured, Role::Plain);
  const size_t read_by_first = captured.size();
  const int second = write_subgraph(types, body, captured, Role::LoopBody);
  add_unread_inputs(first, captured, captured.size() - read_by_first);

  Tensors inputs = initial;
  std::vector<Type> result_types = types;
  for (const Tensor& tensor : captured) {
    inputs.push_back(tensor);
    result_types.push_back(tensor.type());
  }
  Tensors results =
      write_several(Builtin::WHILE, inputs, result_types, {.subgraphs = {first, second}});
  results.resize(initial.size());
  return results;
}

}  // namespace kiln::emit_tflite

// Constants, ops that hand their input on, and checks.

#include <algorithm>
#include <limits>

#include "compose/text/calls.h"
#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/importer.h"
#include "import/tensorflow/flow/structure_table.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

/// How much of a string constant goes into the message of an assert.
constexpr size_t kLongestText = 200;

Items constant(const Invocation& call) {
  if (const std::string* path = call.importer.assets().path_for(call.node.definition())) {
    return {text_constant(call.b, *path)};
  }
  const proto::Tensor& tensor = constant_tensor(call.node.definition());
  const std::optional<DType> dtype = to_dtype(tensor.dtype());
  if (!dtype) {
    return {Absent{fmt::format("of the unsupported type {}, from node '{}'",
                               type_name(tensor.dtype()), call.node.name())}};
  }
  if (const std::optional<Array> splat = to_splat(tensor)) {
    const Shape shape = to_shape(stored_extents(tensor.tensor_shape(), *dtype));
    return {call.b.broadcast(call.b.constant(*splat), shape)};
  }
  return {call.b.constant(to_array(tensor, call.importer.model))};
}

Items placeholder(const Invocation& call) {
  if (call.importer.assets().path_for(call.node.definition()) == nullptr) {
    fail("nothing feeds it");
  }
  return constant(call);
}

Items identity(const Invocation& call) {
  return {call.dereferenced(0)};
}

/// TensorFlow hands on the memory of a variable and not a copy, so whatever reads the result after
/// a write sees that write.
Items view(const Invocation& call) {
  const auto* variable = std::get_if<VariableHandle>(&call.item(0));
  if (variable == nullptr || variable->kind == VariableHandle::Kind::Resource ||
      !call.importer.variables.changes(*variable)) {
    return identity(call);
  }
  return {VariableHandle{variable->declaration, VariableHandle::Kind::View}};
}

Items identity_n(const Invocation& call) {
  Items outputs;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    outputs.push_back(call.dereferenced(i));
  }
  return outputs;
}

Items keep_reference(const Invocation& call) {
  return {call.item(0)};
}

/// The schedule reads each output only where it has a value.
template <Items (*HandOn)(const Invocation&)>
Items every_output(const Invocation& call) {
  return Items(call.flow.op == "_SwitchN" ? call.node.integer("num_outs") : 2, HandOn(call)[0]);
}

Items merge(const Invocation& /*call*/) {
  internal_error("the schedule picks a Merge's input");
}

Items nothing(const Invocation& /*call*/) {
  return {};
}

Items assertion(const Invocation& call) {
  std::string message = fmt::format("assertion '{}' failed", call.node.name());
  std::string_view separator = ": ";
  for (const Item& item : call.inputs) {
    const auto* part = std::get_if<Value>(&item);
    const Array* text = part != nullptr ? part->constant() : nullptr;
    if (text != nullptr && text->dtype() == DType::String && text->size() == 1 &&
        !text->string_at(0).empty()) {
      message += fmt::format("{}{}", separator, text->string_at(0).substr(0, kLongestText));
      separator = " ";
    }
  }
  call.b.assert_all(call.tensor(0), message);
  return {};
}

/// Unlike the op on tensors, it lets lists through.
Items ensure_shape(const Invocation& call) {
  const Item item = call.dereferenced(0);
  const auto* x = std::get_if<Value>(&item);
  if (x == nullptr) {
    return {item};
  }
  return {find_op_row("EnsureShape")->one_result(call.b, SourceNode(call.node.definition(), {*x}))};
}

}  // namespace

StructureRows basic_nodes() {
  return {
      {"Const", constant},
      {"Placeholder", placeholder},
      {"PlaceholderV2", placeholder},
      {"PlaceholderWithDefault", identity},

      {"DeepCopy", identity},
      {"GuaranteeConst", identity},
      {"Identity", view},
      {"IdentityN", identity_n, "output*T"},
      {"PreventGradient", identity},
      {"RefIdentity", keep_reference},
      {"Snapshot", identity},
      {"StopGradient", identity},

      {"Assert", assertion},
      {"EnsureShape", ensure_shape},
      {"NoOp", nothing},
      // Compiled code prints nothing.
      {.op = "Print", .import = identity, .inputs_read = 1},
      {.op = "PrintV2", .import = nothing, .inputs_read = 0},

      // See schedule.h.
      {"Enter", view},
      {"Exit", identity},
      {"LoopCond", identity},
      {"Merge", merge, "output value_index"},
      {"NextIteration", identity},
      {"Switch", every_output<view>, "output_false output_true"},
      {"_SwitchN", every_output<view>, "outputs*num_outs"},
      {"RefEnter", keep_reference},
      {"RefExit", keep_reference},
      {"RefMerge", merge, "output value_index"},
      {"RefNextIteration", keep_reference},
      {"RefSwitch", every_output<keep_reference>, "output_false output_true"},
  };
}

}  // namespace kiln::tf

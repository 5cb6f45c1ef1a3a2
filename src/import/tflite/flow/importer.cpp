#include "import/tflite/flow/importer.h"

#include <algorithm>

#include "import/common/inlining.h"
#include "import/common/interface.h"
#include "import/tflite/file/block_weights.h"
#include "import/tflite/file/tensors.h"
#include "import/tflite/flow/real_form.h"
#include "import/tflite/ops/op_table.h"
#include "reference/fold.h"
#include "reference/interpreter.h"

namespace kiln::tflite {
namespace {

/// Shapes and types are inferred, but only the file knows what a tensor's integers stand for.
Item as_declared(Builder& b, const Item& item, const Tensor& tensor) {
  const auto* value = std::get_if<Value>(&item);
  if (value == nullptr || find_dtype(tensor) != value->dtype() || !is_integer(value->dtype())) {
    return item;
  }
  return b.with_quantization(*value, quantization_of(tensor));
}

/// An input of 2 or 4 bits arrives in bytes, and may have been quantised to their range.
Item saturated(Builder& b, const Item& item, const Tensor& tensor) {
  const auto* value = std::get_if<Value>(&item);
  if (value == nullptr || narrow_bits(tensor) == 0) {
    return item;
  }
  const Encoding range = plain_encoding(tensor);
  return b.clamp(*value, range.lowest, range.highest);
}

std::string tensor_name(const Subgraph& subgraph, int32_t index) {
  const std::string_view name = subgraph.tensors[index].name;
  return name.empty() ? fmt::format("tensor_{}", index) : std::string(name);
}

}  // namespace

void Importer::trace_into(Trace* trace) {
  trace_ = trace;
  if (trace_ != nullptr) {
    trace_->start(builder_.graph());
  }
}

Items Importer::import(const Part& part, const Items& inputs) {
  const Subgraph& subgraph = model_.subgraphs[part.subgraph];
  Frame frame{.subgraph = subgraph,
              .values = Items(subgraph.tensors.size()),
              .is_input = std::vector<bool>(subgraph.tensors.size()),
              .scope = scope_};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int32_t tensor = part.inputs[i];
    const Tensor& declared = subgraph.tensors[tensor];
    const Item input =
        fidelity_.repeats_faults ? inputs[i] : reencoded(builder_, inputs[i], declared);
    frame.values[tensor] = as_declared(builder_, saturated(builder_, input, declared), declared);
    frame.is_input[tensor] = true;
  }
  for (const int32_t position : part.operators) {
    check_inlined(++operator_count_, depth_);
    const std::string name = operator_name(subgraph, position);
    try {
      builder_.set_name(name);
      import_operator(frame, subgraph.operators[position]);
    } catch (const Error&) {
      if (!keeps_going(trace_)) {
        rethrow_in_node(name, subgraph.operators[position].op);
      }
    }
    if (trace_ != nullptr) {
      scope_ = frame.scope;
      record_operator(frame, position);
    }
  }
  Items outputs;
  for (const int32_t tensor : part.outputs) {
    outputs.push_back(read(frame, tensor));
  }
  return outputs;
}

Items Importer::call(int32_t subgraph, const Items& arguments) {
  if (!callees_.contains(subgraph)) {
    callees_.emplace(subgraph, prune_whole(model_, subgraph));
  }
  const Part& part = callees_.at(subgraph);
  if (arguments.size() != part.inputs.size()) {
    fail("subgraph {} takes {} inputs, not {}", subgraph, part.inputs.size(), arguments.size());
  }
  ++depth_;
  const std::string caller = builder_.name();
  const std::string outer = scope_;
  if (trace_ != nullptr) {
    scope_ = Trace::inner_scope(outer, caller, fmt::format("subgraph {}", subgraph));
  }
  Items results = import(part, arguments);
  scope_ = outer;
  builder_.set_name(caller);
  --depth_;
  return results;
}

void Importer::initialize(int32_t subgraph) {
  if (std::ranges::find(initializers_, subgraph) != initializers_.end()) {
    return;
  }
  initializers_.push_back(subgraph);

  Graph graph;
  Builder builder(graph, reference::fold);
  Importer once(model_, builder, fidelity_);
  once.initializers_ = initializers_;
  once.depth_ = depth_;
  once.operator_count_ = operator_count_;
  once.call(subgraph, {});
  operator_count_ = once.operator_count_;
  variables_.tables.merge(once.variables_.tables);

  const std::vector<std::string> names = once.variables_.output_assigned();
  if (!names.empty() && std::ranges::count(graph.states, StateKind::RandomSeed, &State::kind) > 0) {
    fail("the initialiser draws random numbers without a seed, but runs only once, when compiling");
  }
  const std::vector<Array> values = reference::Interpreter(graph).run({});
  for (size_t i = 0; i < names.size(); ++i) {
    variables_.set_initial(names[i], values[i]);
  }
}

void Importer::initialize_as_signatures_do() {
  if (!initializers_.empty() || model_.signatures.size() < 2) {
    return;
  }
  for (const Signature& signature : model_.signatures) {
    for (const Operator& source : model_.subgraphs[signature.subgraph].operators) {
      if (source.op != "CALL_ONCE" || source.options.subgraphs.empty()) {
        continue;
      }
      const int32_t callee = source.options.subgraphs[0];
      if (std::ranges::all_of(count_ops(model_, prune_whole(model_, callee)), &OpUse::supported)) {
        initialize(callee);
      }
    }
  }
}

Item Importer::read(Frame& frame, int32_t index) {
  Item& value = frame.values[index];
  const Tensor& tensor = frame.subgraph.tensors[index];
  if (is_set(value)) {
    return value;
  }
  if (tensor.is_variable) {
    return as_declared(builder_, variables_.read(tensor), tensor);
  }
  if (const auto weights = frame.dequantized.find(index); weights != frame.dequantized.end()) {
    return value = dequantize(builder_, std::get<Value>(read(frame, weights->second)));
  }
  if (!is_constant(tensor)) {
    fail("tensor '{}' is read before anything has computed it", tensor.name);
  }
  value = tensor.blocks
              ? builder_.constant(dequantize_blocks(model_, frame.subgraph, tensor))
              : builder_.constant(constant_value(model_, tensor), quantization_of(tensor));
  if (trace_ != nullptr) {
    trace_->add(
        -1 - index,
        {frame.scope, tensor_name(frame.subgraph, index), "constant", {}, {traced(frame, index)}});
  }
  return value;
}

bool Importer::puts_off(Frame& frame, const Operator& source) const {
  const auto is_one = [&](std::span<const int32_t> tensors) {
    return tensors.size() == 1 && tensors[0] != kAbsent && !frame.is_input[tensors[0]];
  };
  if (source.op != "DEQUANTIZE" || !is_one(source.inputs) || !is_one(source.outputs)) {
    return false;
  }
  const Tensor& stored = frame.subgraph.tensors[source.inputs[0]];
  const Tensor& result = frame.subgraph.tensors[source.outputs[0]];
  if (narrow_bits(stored) == 0 || stored.data.empty() || result.type != ElementType::Float32) {
    return false;
  }
  frame.dequantized[source.outputs[0]] = source.inputs[0];
  return true;
}

std::optional<NarrowWeights> Importer::find_narrow_weights(Frame& frame, const Operator& source) {
  const bool is_dense = source.op == "FULLY_CONNECTED" && !source.options.shuffled_weights;
  if (fidelity_.widens_weights || (!is_dense && source.op != "EMBEDDING_LOOKUP") ||
      source.inputs.size() < 2 || source.inputs[0] == kAbsent || source.inputs[1] == kAbsent ||
      source.outputs.empty() || source.outputs[0] == kAbsent) {
    return std::nullopt;
  }
  const auto dequantized = frame.dequantized.find(source.inputs[1]);
  const bool is_dequantized = dequantized != frame.dequantized.end();
  const int32_t index = is_dequantized ? dequantized->second : source.inputs[1];
  const Tensor& tensor = frame.subgraph.tensors[index];
  const auto [entry, is_new] = frame.matrices.try_emplace(index);
  std::optional<NarrowMatrix>& matrix = entry->second;
  if (is_new && !frame.is_input[index]) {
    matrix = read_narrow_matrix(model_, frame.subgraph, tensor);
  }
  if (!matrix) {
    return std::nullopt;
  }
  const Value x = to_tensor(read(frame, source.inputs[0]), "an input");
  const bool takes_floats =
      frame.subgraph.tensors[source.outputs[0]].type == ElementType::Float32 &&
      (!is_dense || x.dtype() == DType::Float32);
  const bool takes_bytes = is_dense && is_quantized(x) && size_of(x.dtype()) == 1 &&
                           !is_dequantized && !tensor.blocks && !matrix->has_zero_points();
  return takes_floats || takes_bytes
             ? std::optional(NarrowWeights{*matrix, &tensor, is_dequantized})
             : std::nullopt;
}

void Importer::import_operator(Frame& frame, const Operator& source) {
  if (puts_off(frame, source)) {
    return;
  }
  const std::optional<NarrowWeights> narrow = find_narrow_weights(frame, source);
  Items inputs;
  for (const int32_t tensor : source.inputs) {
    const bool is_narrow = narrow && inputs.size() == 1;
    inputs.push_back(tensor == kAbsent || is_narrow ? Item{} : read(frame, tensor));
  }
  const OpRow* row = find_op_row(source);
  if (row == nullptr) {
    fail("Tensorkiln does not support this op");
  }
  const SourceOp operation(*this, frame.subgraph, source, inputs, narrow ? &*narrow : nullptr);
  const Items results = !narrow && needs_real_form(operation)
                            ? import_real_form(builder_, *row, operation)
                            : row->import(builder_, operation);

  for (size_t i = 0; i < std::min(results.size(), source.outputs.size()); ++i) {
    const int32_t tensor = source.outputs[i];
    if (tensor != kAbsent && !frame.is_input[tensor]) {
      frame.values[tensor] = as_declared(builder_, results[i], frame.subgraph.tensors[tensor]);
    }
  }
}

TracedTensor Importer::traced(const Frame& frame, int32_t index) {
  const auto* value = std::get_if<Value>(&frame.values[index]);
  return trace_->tensor(tensor_name(frame.subgraph, index), value != nullptr ? *value : Value{});
}

void Importer::record_operator(const Frame& frame, int32_t position) {
  const Operator& source = frame.subgraph.operators[position];
  TracedNode node{frame.scope, operator_name(frame.subgraph, position), std::string(source.op)};
  for (const int32_t tensor : source.inputs) {
    if (tensor != kAbsent) {
      node.inputs.push_back(tensor_name(frame.subgraph, tensor));
    }
  }
  for (const int32_t tensor : source.outputs) {
    if (tensor != kAbsent) {
      node.outputs.push_back(traced(frame, tensor));
    }
  }
  trace_->add(position, std::move(node));
}

}  // namespace kiln::tflite

#include "emit/tflite/translate.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "emit/tflite/element_types.h"
#include "emit/tflite/ops/activations.h"
#include "emit/tflite/ops/arithmetic.h"
#include "emit/tflite/ops/indexing.h"
#include "emit/tflite/ops/integer_functions.h"
#include "emit/tflite/ops/layers.h"
#include "emit/tflite/ops/movement.h"
#include "emit/tflite/ops/real_functions.h"
#include "emit/tflite/ops/reductions.h"
#include "emit/tflite/ops/states.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

/// An error that says already where it arose.
class Refusal : public Error {
 public:
  using Error::Error;
};

/// Runs `action`, and puts the name of the source node or tensor before any error.
void naming_errors(std::string_view kind, const std::string& name, FunctionRef<void()> action) {
  try {
    action();
  } catch (const Refusal&) {
    throw;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    throw Refusal(fmt::format("cannot convert {} '{}': {}", kind, name, error.what()));
  }
}

std::vector<Type> held_types(const Node& node) {
  std::vector<Type> types;
  types.reserve(node.types.size());
  for (const Type& type : node.types) {
    types.push_back(held_type(type));
  }
  return types;
}

/// The translation of the ops that have one result and need nothing but their operands.
struct PlainOp {
  Writer& writer;
  const Node& node;
  const Tensors& in;

  const Type& type() const { return node.types[0]; }
  DType operand_type() const { return node.inputs[0].dtype(); }
  Tensor narrowed(const Tensor& x) const { return narrow(x, type().dtype); }

  Tensor identity(Combiner combiner) const {
    const Combiner plain = combiner == Combiner::Mean ? Combiner::Sum : combiner;
    return hold(writer.constant(identity_of(plain, operand_type())));
  }

  /// The first operand, for an op that needs to know which of its elements is larger.
  const Tensor& ordered(Combiner combiner) const {
    if (operand_type() == DType::UInt64 && combiner != Combiner::Sum &&
        combiner != Combiner::Product && combiner != Combiner::Replace) {
      fail("TFLite cannot order or average uint64");
    }
    return in[0];
  }

  Tensor operator()(const op::Constant& constant) const {
    return hold(writer.constant(constant.value));
  }
  Tensor operator()(const op::DimValues& values) const {
    const Tensor all = held_type(values.dtype) == DType::Int32 ? writer.sizes(values.dims)
                                                               : writer.wide_values(values.dims);
    return cast_held(reshape(all, type().shape), all.dtype, values.dtype);
  }
  Tensor operator()(const op::Iota& sequence) const {
    return cast_held(iota(writer, sequence.extent), DType::Int32, sequence.dtype);
  }

  Tensor operator()(const op::Unary& unary) const {
    return is_float(type().dtype) ? narrowed(real_function(unary.kind, in[0]))
                                  : integer_function(unary.kind, type().dtype, in[0]);
  }
  Tensor operator()(const op::Binary& binary) const {
    return is_float(type().dtype) ? narrowed(real_function(binary.kind, in[0], in[1]))
                                  : integer_function(binary.kind, type().dtype, in[0], in[1]);
  }
  Tensor operator()(const op::Compare& comparison) const {
    if (comparison.kind == CompareKind::Equal || comparison.kind == CompareKind::NotEqual) {
      const bool is_equal = comparison.kind == CompareKind::Equal;
      return compare(is_equal ? Builtin::EQUAL : Builtin::NOT_EQUAL, in[0], in[1]);
    }
    const Tensor left = in_signed_order(in[0], operand_type());
    return compare(comparison.kind == CompareKind::Less ? Builtin::LESS : Builtin::LESS_EQUAL, left,
                   in_signed_order(in[1], operand_type()));
  }
  Tensor operator()(const op::Select& /*select*/) const { return select(in[0], in[1], in[2]); }
  Tensor operator()(const op::Cast& conversion) const {
    return cast_held(in[0], operand_type(), conversion.dtype);
  }
  Tensor operator()(const op::Lookup& /*lookup*/) const {
    return take(in[1], narrow(in[0], DType::UInt8), 0);
  }

  Tensor operator()(const op::Bitcast& /*bitcast*/) const {
    return bitcast_held(in[0], operand_type(), type());
  }
  Tensor operator()(const op::Reshape& to) const { return reshape(in[0], to.shape); }
  Tensor operator()(const op::Transpose& to) const { return transpose(in[0], to.permutation); }
  Tensor operator()(const op::Broadcast& to) const { return broadcast(in[0], to.shape); }
  Tensor operator()(const op::Slice& block) const { return slice(in[0], block); }
  Tensor operator()(const op::UpdateSlice& block) const {
    return update_slice(in[0], in[1], block.starts);
  }
  Tensor operator()(const op::Pad& amounts) const { return pad(in[0], amounts, in[1]); }
  Tensor operator()(const op::Concat& along) const { return concat(in, along.axis); }
  Tensor operator()(const op::Gather& along) const { return gather(in[0], in[1], along); }
  Tensor operator()(const op::Scatter& by) const {
    return narrowed(scatter(ordered(by.combiner), in[1], in[2], by.combiner));
  }

  Tensor operator()(const op::MatMul& layer) const {
    return narrowed(matmul(in[0], in[1], layer, type().shape));
  }
  Tensor operator()(const op::Conv& layer) const {
    return narrowed(conv(in[0], in[1], layer, type().shape));
  }
  Tensor operator()(const op::Pool& layer) const {
    // XNNPACK pads only with zeros, which are as good as -infinity after a ReLU.
    const auto before = recognize_activation(*node.inputs[0].node);
    const bool follows_relu =
        before && (before->code == Builtin::RELU || before->code == Builtin::RELU6);
    const Tensor fill =
        layer.combiner == Combiner::Max && follows_relu ? like(in[0], 0) : identity(layer.combiner);
    return narrowed(pool(ordered(layer.combiner), layer, fill, type().shape));
  }
  Tensor operator()(const op::Resize& layer) const { return resize(in[0], layer); }

  Tensor operator()(const op::Reduce& by) const {
    if (product(in[0].shape) == 0 && by.combiner != Combiner::Mean) {
      return broadcast(identity(by.combiner), type().shape);
    }
    if (by.combiner == Combiner::Min || by.combiner == Combiner::Max) {
      return reduce_to_extreme(ordered(by.combiner), by, identity(by.combiner));
    }
    return narrowed(reduce(ordered(by.combiner), by));
  }
  Tensor operator()(const op::ArgReduce& by) const { return arg_reduce(ordered(by.combiner), by); }
  Tensor operator()(const op::Scan& by) const {
    return narrowed(scan(ordered(by.combiner), by, identity(by.combiner)));
  }
  Tensor operator()(const op::Softmax& kind) const {
    return narrowed(softmax(in[0], kind.logarithm));
  }
  Tensor operator()(const op::LayerNorm& norm) const {
    return narrowed(layer_norm(in[0], norm.epsilon));
  }
  Tensor operator()(const op::FirstEqual& /*op*/) const { return first_equal(in[0]); }
  Tensor operator()(const op::NonZero& found) const { return non_zero(in[0], found.count); }

  template <typename Other>
  Tensor operator()(const Other& /*op*/) const {
    internal_error("an op that the TFLite writer does not expect");
  }
};

/// Makes a run fail unless the integer is within the bounds.
void require_within(const Tensor& value, Bounds bounds) {
  Writer& writer = *value.writer;
  const auto is_binding = [&](int64_t bound) {
    return std::abs(bound) != Bounds::kNone &&
           (value.dtype == DType::Int64 || std::in_range<int32_t>(bound));
  };
  if (is_binding(bounds.lower)) {
    writer.require(compare(Builtin::LESS_EQUAL, writer.integer(value.dtype, bounds.lower), value));
  }
  if (is_binding(bounds.upper)) {
    writer.require(compare(Builtin::LESS_EQUAL, value, writer.integer(value.dtype, bounds.upper)));
  }
}

/// Makes a run fail if the inputs' open extents are not as the graph takes them to be.
void check_extents(const Tensors& inputs, bool needs_elements) {
  std::unordered_map<const Atom*, Tensor> seen;
  for (const Tensor& input : inputs) {
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Atom* symbol = input.shape[axis].as_symbol();
      if (symbol == nullptr) {
        continue;
      }
      const Tensor extent = measure(input, axis);
      if (const auto [first, is_new] = seen.emplace(symbol, extent); is_new) {
        require_within(
            extent, {needs_elements ? symbol->bounds.lower : -Bounds::kNone, symbol->bounds.upper});
      } else {
        input.writer->require(equal(extent, first->second));
      }
    }
  }
}

class Translator {
 public:
  Translator(Writer& writer, const Graph& graph) : writer_(writer), graph_(graph) {}

  Tensors translate(const Region& region, const Tensors& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      bind(*region.parameters[i], {arguments[i]});
    }
    for (const auto& node : region.nodes) {
      writer_.set_name(node->name);
      naming_errors("node", node->name, [&] { bind(*node, translate(*node)); });
    }
    return tensors_of(region.results);
  }

 private:
  Tensors tensors_of(const Values& values) const {
    Tensors tensors;
    for (const Value value : values) {
      tensors.push_back(tensors_.at(value));
    }
    return tensors;
  }

  void bind(const Node& node, Tensors results) {
    for (const Value value : node.results()) {
      Tensor& result = results.at(value.index);
      expect(result.dtype == held_type(value.dtype()) && result.rank() == value.rank(),
             "a translated value keeps its type");
      // The graph may spell the same extents in another way.
      if (!result.constant) {
        result.shape = value.shape();
      }
      writer_.define_extents(node.symbols, result);
      tensors_.insert_or_assign(value, std::move(result));
    }
  }

  void read_dims(const Node& node, const Tensor& integers) {
    const Tensor values = reshape(integers, {std::ssize(node.symbols)});
    // A loop's counter indexes a list, and the gather that reads the list checks it.
    const Node& source = *node.inputs[0].node;
    const bool is_counter = source.is<op::Parameter>() && !is_input(source);
    for (int64_t i = 0; i < std::ssize(node.symbols); ++i) {
      const Tensor value = slice_axis(values, 0, i, 1);
      if (!is_counter) {
        require_within(value, node.symbols[i].bounds());
      }
      writer_.define(node.symbols[i], value);
    }
  }

  bool is_input(const Node& parameter) const {
    return std::ranges::any_of(graph_.body.parameters,
                               [&](const auto& input) { return input.get() == &parameter; });
  }

  Tensors control_flow(const Node& node, const Tensors& inputs, const std::vector<Type>& types) {
    const auto first = [&](const Tensors& values) { return translate(node.regions[0], values); };
    const auto second = [&](const Tensors& values) { return translate(node.regions[1], values); };
    return node.is<op::If>() ? writer_.if_else(inputs[0], types, first, second)
                             : writer_.while_loop(inputs, types, first, second);
  }

  Tensors translate(const Node& node) {
    const Tensors inputs = tensors_of(node.inputs);
    const std::vector<Type> types = held_types(node);
    if (!node.regions.empty()) {
      return control_flow(node, inputs, types);
    }
    if (const auto* read = node.as<op::ReadState>()) {
      return {read_state(writer_, graph_.states[read->state])};
    }
    if (const auto* write = node.as<op::WriteState>()) {
      write_state(graph_.states[write->state], inputs[0]);
    } else if (node.is<op::Assert>()) {
      writer_.require(inputs[0]);
    } else if (node.is<op::ReadDims>()) {
      read_dims(node, inputs[0]);
    }
    if (types.empty()) {
      return {};
    }
    if (types[0].size() == 0 && node.symbols.empty()) {
      Tensors empty;
      for (const Type& type : types) {
        empty.push_back(broadcast(writer_.scalar(type.dtype, 0), type.shape));
      }
      return empty;
    }
    const PlainOp plain{writer_, node, inputs};
    if (const auto* largest = node.as<op::TopK>()) {
      Tensors found = top_k(plain.ordered(Combiner::Max), largest->skipped + largest->k);
      for (size_t i = 0; i < found.size() && largest->skipped != 0; ++i) {
        found[i] = slice_axis(found[i], found[i].rank() - 1, largest->skipped, largest->k);
      }
      return found;
    }
    auto whole = writer_.is_for_integers() ? recognize_fake_quant(node) : std::nullopt;
    whole = whole ? whole : recognize_activation(node);
    if (whole) {
      const Tensor& x = tensors_.at(whole->input);
      return {whole->slopes ? combine(whole->code, x, tensors_.at(whole->slopes))
                            : apply(whole->code, x, whole->options)};
    }
    return {std::visit(plain, node.op)};
  }

  Writer& writer_;
  const Graph& graph_;
  std::unordered_map<Value, Tensor, ValueHash> tensors_;
};

}  // namespace

Tensors translate(Writer& writer, const Graph& graph, const Tensors& inputs, bool needs_elements) {
  Tensors held;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Node& input = *graph.body.parameters[i];
    writer.set_name(input.name);
    naming_errors("input", input.name, [&] {
      held_type(input.types[0]);
      held.push_back(hold(inputs[i]));
    });
  }
  check_extents(held, needs_elements);
  for (size_t i = 0; i < graph.output_names.size(); ++i) {
    naming_errors("output", graph.output_names[i],
                  [&] { held_type(graph.body.results[i].type()); });
  }
  follow_resets(writer, graph.states);
  Tensors outputs = Translator(writer, graph).translate(graph.body, held);
  writer.await_checks(outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (may_be_empty(outputs[i].shape)) {
      // LiteRT's Python package cannot read an empty tensor that a kernel has allocated itself. The
      // result of a cast lies in planned memory.
      outputs[i] = apply(Builtin::CAST, outputs[i]);
    }
    outputs[i] = release(outputs[i], graph.body.results[i].dtype());
  }
  return outputs;
}

}  // namespace kiln::emit_tflite

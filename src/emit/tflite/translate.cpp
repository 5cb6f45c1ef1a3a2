#include "emit/tflite/translate.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "emit/tflite/activations.h"
#include "emit/tflite/arithmetic.h"
#include "emit/tflite/element_types.h"
#include "emit/tflite/indexing.h"
#include "emit/tflite/integer_functions.h"
#include "emit/tflite/layers.h"
#include "emit/tflite/movement.h"
#include "emit/tflite/real_functions.h"
#include "emit/tflite/reductions.h"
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

Tensor variable_handle(Writer& writer, const std::string& name) {
  return writer.write(Builtin::VAR_HANDLE, {}, {}, {.variable = name});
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
    return cast_held(reshape(writer.sizes(values.dims), type().shape), DType::Int32, values.dtype);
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
  Tensor operator()(const op::NonZero& found) const { return non_zero(in[0], found.count); }

  template <typename Other>
  Tensor operator()(const Other& /*op*/) const {
    internal_error("an op that the TFLite writer does not expect");
  }
};

class Translator {
 public:
  Translator(Writer& writer, const std::vector<State>& states) : writer_(writer), states_(states) {}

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
    using Limits = std::numeric_limits<int32_t>;
    Tensor values = reshape(integers, {std::ssize(node.symbols)});
    if (values.dtype == DType::Int64) {
      values = minimum(maximum(values, like(values, Limits::min())), like(values, Limits::max()));
    }
    values = cast(values, DType::Int32);
    for (int64_t i = 0; i < std::ssize(node.symbols); ++i) {
      writer_.define(node.symbols[i], slice_axis(values, 0, i, 1));
    }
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
      const Tensor handle = variable_handle(writer_, states_[read->state].name);
      return {writer_.write(Builtin::READ_VARIABLE, {handle}, types[0])};
    }
    if (const auto* write = node.as<op::WriteState>()) {
      assign_variable(states_[write->state].name, inputs[0]);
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
      return top_k(plain.ordered(Combiner::Max), largest->k);
    }
    if (const auto whole = recognize_activation(node)) {
      return {apply(whole->code, tensors_.at(whole->input), whole->options)};
    }
    return {std::visit(plain, node.op)};
  }

  Writer& writer_;
  const std::vector<State>& states_;
  std::unordered_map<Value, Tensor, ValueHash> tensors_;
};

}  // namespace

Tensors translate(Writer& writer, const Graph& graph, const Tensors& inputs) {
  Tensors held;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Node& input = *graph.body.parameters[i];
    writer.set_name(input.name);
    naming_errors("input", input.name, [&] {
      held_type(input.types[0]);
      held.push_back(hold(inputs[i]));
    });
  }
  Tensors outputs = Translator(writer, graph.states).translate(graph.body, held);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (may_be_empty(outputs[i].shape)) {
      // LiteRT's Python package cannot read an empty tensor that a kernel has allocated itself. The
      // result of a cast lies in planned memory.
      outputs[i] = apply(Builtin::CAST, outputs[i]);
    }
    naming_errors("output", graph.output_names[i],
                  [&] { outputs[i] = release(outputs[i], graph.body.results[i].dtype()); });
  }
  return outputs;
}

void assign_variable(const std::string& name, const Tensor& value) {
  value.writer->write_several(Builtin::ASSIGN_VARIABLE,
                              {variable_handle(*value.writer, name), value}, {});
}

}  // namespace kiln::emit_tflite

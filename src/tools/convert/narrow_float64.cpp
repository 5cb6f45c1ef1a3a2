#include "tools/convert/narrow_float64.h"

#include <algorithm>
#include <map>
#include <optional>

#include "passes/rewriter.h"
#include "tools/convert/float64_facts.h"

namespace kiln {
namespace {

using Narrowed = Float64Facts::Narrowed;

bool is_binary(Value value, BinaryKind kind) {
  const auto* binary = value.node->as<op::Binary>();
  return binary != nullptr && binary->kind == kind;
}

/// The operand of a function `kind`, or none.
Value argument_of(Value value, UnaryKind kind) {
  const auto* unary = value.node->as<op::Unary>();
  return unary != nullptr && unary->kind == kind ? value.node->inputs[0] : Value{};
}

/// {a, b} for a * a + b * b, else nothing.
Values squared_in(Value sum) {
  const auto is_square = [](Value x) {
    return is_binary(x, BinaryKind::Mul) && x.node->inputs[0] == x.node->inputs[1];
  };
  if (!sum || !is_binary(sum, BinaryKind::Add) ||
      !std::ranges::all_of(sum.node->inputs, is_square)) {
    return {};
  }
  return {sum.node->inputs[0].node->inputs[0], sum.node->inputs[1].node->inputs[0]};
}

/// The whole part of a / b before that is rounded, for Float32.
Value exact_floor_div(Builder& b, Value dividend, Value divisor) {
  const Value multiple = b.sub(dividend, b.binary(BinaryKind::FloorMod, dividend, divisor));
  const Value whole = b.unary(UnaryKind::RoundEven, b.div(multiple, divisor));
  const Value plain = b.binary(BinaryKind::FloorDiv, dividend, divisor);
  // The two differ only where the plain quotient was rounded up to a whole number.
  return b.select(b.equal(b.add(whole, 1), plain), whole, plain);
}

/// Replaces the casts and comparisons by which values leave Float64.
class Narrower {
 public:
  explicit Narrower(const Graph& graph) : facts_(find_float64_facts(graph)) {}

  Value rewrite(Builder& b, const Node& node) {
    if (node.inputs.empty() || node.inputs[0].dtype() != DType::Float64) {
      return {};
    }
    b_ = &b;
    built_.clear();
    const Value x = node.inputs[0];
    if (const auto* comparison = node.as<op::Compare>()) {
      std::optional<DType> dtype = exact_type(node.inputs);
      if (!dtype && lies_within(x, node.name) && lies_within(node.inputs[1], node.name)) {
        dtype = DType::Float32;
      }
      return dtype ? b.append(*comparison, {as(*dtype, x), as(*dtype, node.inputs[1])})[0]
                   : Value{};
    }
    const auto* cast = node.as<op::Cast>();
    if (cast == nullptr || cast->dtype == DType::Float64) {
      return {};
    }
    const Value narrow = is_float(cast->dtype) ? nearest(x, node.name) : exact(x, cast->dtype);
    return narrow ? b.cast(narrow, cast->dtype) : Value{};
  }

 private:
  Float64Facts facts(Value x) const {
    const auto found = facts_.find(x.node);
    return found == facts_.end() ? Float64Facts{} : found->second;
  }

  /// A type that holds all the values exactly.
  std::optional<DType> exact_type(const Values& values) const {
    if (std::ranges::all_of(values,
                            [&](Value x) { return facts(x).narrowed == Narrowed::Exact; })) {
      return DType::Float32;
    }
    if (std::ranges::all_of(values, [&](Value x) { return facts(x).is_whole; })) {
      return DType::Int64;
    }
    return std::nullopt;
  }

  /// Something that casts to the same integers or truth values.
  Value exact(Value x, DType target) {
    if (const std::optional<DType> dtype = exact_type({x})) {
      return as(*dtype, x);
    }
    // TensorFlow divides integers in Float64, whose rounding never reaches a whole number.
    const Value floored = argument_of(x, UnaryKind::Floor);
    const Value raised = argument_of(x, UnaryKind::Ceil);
    const Value quotient = floored ? floored : raised ? raised : x;
    const Values& operands = quotient.node->inputs;
    if (target == DType::Bool || !is_binary(quotient, BinaryKind::Div) ||
        !facts(operands[0]).is_whole || !facts(operands[1]).is_whole) {
      return {};
    }
    const auto negated_if_raised = [&](Value y) {
      return raised ? b_->unary(UnaryKind::Neg, y) : y;
    };
    const Value dividend = negated_if_raised(as(DType::Int64, operands[0]));
    const BinaryKind kind = quotient == x ? BinaryKind::Div : BinaryKind::FloorDiv;
    // A divisor of zero does not fail in the model, so it is not checked.
    const Value divisor = as(DType::Int64, operands[1]);
    return negated_if_raised(b_->append(op::Binary{kind}, {dividend, divisor})[0]);
  }

  /// Something that casts to nearly the same floats. `reader` is the source node that does so.
  Value nearest(Value x, const std::string& reader) {
    const auto are_exact = [&](const Values& values) {
      return !values.empty() && exact_type(values) == DType::Float32;
    };
    if (const Values legs = squared_in(argument_of(x, UnaryKind::Sqrt)); are_exact(legs)) {
      const Value scale = scale_down(legs);
      return b_->mul(as(DType::Float32, x), scale);
    }
    if (facts(x).narrowed != Narrowed::Wrong) {
      return as(DType::Float32, x);
    }
    if (!lies_within(x, reader)) {
      return {};
    }
    // A part of a quotient of complex numbers.
    if (const Values legs =
            is_binary(x, BinaryKind::Div) ? squared_in(x.node->inputs[1]) : Values{};
        are_exact(legs)) {
      const Value scale = scale_down(legs);
      return b_->div(as(DType::Float32, x), scale);
    }
    return as(DType::Float32, x);
  }

  /// Lets quotients whose squares are in range stand in for two values, and returns their divisor.
  Value scale_down(const Values& legs) {
    const Values narrow{as(DType::Float32, legs[0]), as(DType::Float32, legs[1])};
    const Value size =
        b_->add(b_->unary(UnaryKind::Abs, narrow[0]), b_->unary(UnaryKind::Abs, narrow[1]));
    const Value scale = b_->clamp(size, 0x1p-100, 0x1p100);
    for (size_t i = 0; i < legs.size(); ++i) {
      built_[{legs[i].node, DType::Float32}] = b_->div(narrow[i], scale);
    }
    return scale;
  }

  /// The Float64 nodes that `x` is computed by, each after its operands, as far as `goes_on` says.
  static std::vector<const Node*> sources_of(Value x, FunctionRef<bool(const Node&)> goes_on) {
    std::vector<const Node*> order;
    std::unordered_set<const Node*> seen;
    std::vector<std::pair<const Node*, bool>> pending{{x.node, false}};
    while (!pending.empty()) {
      const auto [node, is_ready] = pending.back();
      pending.pop_back();
      if (is_ready) {
        order.push_back(node);
      } else if (seen.insert(node).second) {
        pending.emplace_back(node, true);
        for (const Value input : goes_on(*node) ? node->inputs : Values{}) {
          if (input.dtype() == DType::Float64) {
            pending.emplace_back(input.node, false);
          }
        }
      }
    }
    return order;
  }

  /// Whether one source node widens floats and computes `x` from them.
  static bool lies_within(Value x, const std::string& name) {
    const auto belongs = [&](const Node& node) {
      const bool computes = is_elementwise(node) || node.is<op::Constant>() ||
                            node.is<op::Iota>() || node.is<op::Reduce>() ||
                            node.is<op::Reshape>() || node.is<op::Broadcast>() ||
                            node.is<op::Slice>() || node.is<op::Concat>();
      return computes && node.name == name &&
             (!node.is<op::Cast>() || is_float(node.inputs[0].dtype()));
    };
    return std::ranges::all_of(sources_of(x, belongs),
                               [&](const Node* node) { return belongs(*node); });
  }

  /// `x` computed in Float32, or in Int64 if it is whole.
  Value as(DType dtype, Value x) {
    // Whole numbers are computed as such unless Float32 holds every step.
    const auto goes_on = [&](const Node& node) {
      return !built_.contains({&node, dtype}) && (dtype == DType::Int64 || !needs_integers(node));
    };
    for (const Node* node : sources_of(x, goes_on)) {
      if (!built_.contains({node, dtype})) {
        const Value value = goes_on(*node) ? build(*node, dtype)
                                           : b_->cast(as(DType::Int64, node->result()), dtype);
        built_[{node, dtype}] = value;
      }
    }
    return built_.at({x.node, dtype});
  }

  bool needs_integers(const Node& node) const {
    const auto is_inexact = [&](Value x) {
      return x.dtype() == DType::Float64 && facts(x).narrowed != Narrowed::Exact;
    };
    return facts(node.result()).is_whole &&
           (node.is<op::Reduce>() || std::ranges::any_of(node.inputs, is_inexact));
  }

  /// The node in another type. Its operands have been built in that type.
  Value build(const Node& node, DType dtype) {
    if (const Array* array = node.result().constant()) {
      return b_->constant(Array::from_doubles(dtype, array->shape(), array->values<double>()));
    }
    Values inputs = node.inputs;
    for (Value& input : inputs) {
      input = input.dtype() == DType::Float64 ? built_.at({input.node, dtype}) : input;
    }
    const auto* unary = node.as<op::Unary>();
    const bool rounds_whole = dtype == DType::Int64 && unary != nullptr &&
                              unary->kind != UnaryKind::Abs && unary->kind != UnaryKind::Neg;
    if (node.is<op::Cast>() || rounds_whole) {
      return b_->cast(inputs[0], dtype);
    }
    if (const auto* sequence = node.as<op::Iota>()) {
      return b_->iota(dtype, sequence->extent);
    }
    if (is_binary(node.result(), BinaryKind::FloorDiv)) {
      return exact_floor_div(*b_, inputs[0], inputs[1]);
    }
    return b_->append(node.op, inputs)[0];
  }

  std::unordered_map<const Node*, Float64Facts> facts_;
  Builder* b_ = nullptr;
  /// The stand-ins for the node that is being rewritten.
  std::map<std::pair<const Node*, DType>, Value> built_;
};

}  // namespace

void narrow_float64(Graph& graph) {
  Narrower narrower(graph);
  rewrite_values(graph, [&](Rewriter& rewriter, const Node& node) {
    return narrower.rewrite(rewriter.builder(), node);
  });
}

}  // namespace kiln

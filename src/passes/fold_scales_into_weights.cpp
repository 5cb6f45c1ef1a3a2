#include "passes/fold_scales_into_weights.h"

#include "passes/match.h"
#include "support/finite.h"

namespace kiln {
namespace {

/// Weights that other nodes read as well are copied only up to this many elements.
constexpr int64_t kLargestSharedWeights = 64 * 1024;

/// A tensor with a constant for each channel added to it, or multiplied into it.
struct Step {
  Value x;
  Value constant;
  bool scales;
};

bool is_weighted_sum(Value value) {
  const auto* matmul = value.node->as<op::MatMul>();
  return value.node->is<op::Conv>() || (matmul != nullptr && !matmul->transpose_b);
}

/// Matches a step whose tensor is one that `accepts` takes, and has no other reader.
std::optional<Step> match_step(const Rewriter& rewriter, Value value,
                               FunctionRef<bool(Value)> accepts) {
  const auto* binary = value.node->as<op::Binary>();
  if (binary == nullptr || binary->kind > BinaryKind::Div) {
    return std::nullopt;
  }
  const BinaryKind kind = binary->kind;
  const bool commutes = kind == BinaryKind::Add || kind == BinaryKind::Mul;
  const Values& operands = value.node->inputs;
  const int side = commutes && operands[0].constant() != nullptr ? 1 : 0;
  const Value x = operands[side];
  Value constant = operands[1 - side];
  if (constant.constant() == nullptr || x.shape() != value.shape() || rewriter.use_count(x) != 1 ||
      !accepts(x)) {
    return std::nullopt;
  }
  const Dim count = constant.type().size();
  if (count != 1 && count != constant.dim(-1)) {
    return std::nullopt;
  }
  Builder& b = rewriter.builder();
  constant = rewriter.reshape(constant, count == 1 ? Shape{} : Shape{count});
  if (kind == BinaryKind::Sub) {
    constant = b.unary(UnaryKind::Neg, constant);
  } else if (kind == BinaryKind::Div) {
    constant = b.div(b.scalar_like(constant, 1), constant);
  }
  if (constant.constant() == nullptr || !is_finite(*constant.constant())) {
    return std::nullopt;
  }
  return Step{x, constant, kind == BinaryKind::Mul || kind == BinaryKind::Div};
}

Value scale_weights(const Rewriter& rewriter, const Node& contraction, Value scales) {
  const Value weights = contraction.inputs[1];
  if (weights.constant() == nullptr ||
      (rewriter.use_count(weights) > 1 && weights.constant()->size() > kLargestSharedWeights)) {
    return {};
  }
  Builder& b = rewriter.builder();
  b.set_name(contraction.name);
  const Value scaled = b.mul(weights, scales);
  // A weight that overflows would make NaN of every zero in the input.
  if (scaled.constant() == nullptr || !is_finite(*scaled.constant())) {
    return {};
  }
  return b.append(contraction.op, {contraction.inputs[0], scaled})[0];
}

Value fold_step(Rewriter& rewriter, const Node& node) {
  if (node.types[0].dtype != DType::Float32 && node.types[0].dtype != DType::Float64) {
    return {};
  }
  std::optional<Step> bias;
  const auto is_foldable = [&](Value x) {
    bias = match_step(rewriter, x, &is_weighted_sum);
    return bias ? !bias->scales : is_weighted_sum(x);
  };
  const std::optional<Step> step = match_step(rewriter, node.result(), is_foldable);
  if (!step) {
    return {};
  }
  Builder& b = rewriter.builder();
  if (!step->scales) {
    return bias ? b.add(bias->x, b.add(bias->constant, step->constant)) : Value{};
  }
  const Value scaled = scale_weights(rewriter, *(bias ? bias->x : step->x).node, step->constant);
  b.set_name(node.name);
  return scaled && bias ? b.add(scaled, b.mul(bias->constant, step->constant)) : scaled;
}

}  // namespace

bool fold_scales_into_weights(Graph& graph) {
  return rewrite_values(graph, &fold_step);
}

}  // namespace kiln

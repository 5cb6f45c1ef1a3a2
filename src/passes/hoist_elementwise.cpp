#include "passes/hoist_elementwise.h"

#include <algorithm>

#include "graph/permutation.h"
#include "passes/match.h"

namespace kiln {
namespace {

/// The longest path that an op is moved along: a depth-to-space, a crop and a reshape.
constexpr size_t kMostMoves = 5;
/// The most elements that a constant is repeated to.
constexpr int64_t kLargestRepeat = 64 * 1024;

/// Whether a slice takes off only a border, so that computing on that as well costs little.
bool is_crop(const Node& node) {
  const auto* slice = node.as<op::Slice>();
  if (slice == nullptr || slice->shape.size() < 3) {
    return false;
  }
  const Shape& whole = node.inputs[0].shape();
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    const Dim& kept = slice->shape[axis];
    const bool is_spatial = axis > 0 && axis + 1 < whole.size();
    const bool keeps_most = !kept.is_constant() || provably_at_most(whole[axis] * 2, kept * 3);
    if (slice->strides[axis] != 1 || (kept != whole[axis] && !(is_spatial && keeps_most))) {
      return false;
    }
  }
  return true;
}

/// An operand that broadcasts against `from` as `operand` does against its reshape `to`.
Value before_reshape(const Rewriter& rewriter, Value operand, const Shape& from, const Shape& to) {
  const auto first = std::ranges::find_if(operand.shape(), [](const Dim& dim) { return dim != 1; });
  const Shape own(first, operand.shape().end());
  Shape covered(to.end() - std::ssize(own), to.end());
  if (own == covered && long_axis_count(own) == long_axis_count(to)) {
    return rewriter.reshape(operand, from);
  }
  // The operand repeats with this period along the flattened tensor.
  const Dim period = product(covered);
  for (auto start = from.end(); start != from.begin();) {
    const Shape tail(--start, from.end());
    const Dim size = product(tail);
    if (size == period && own == covered) {
      return rewriter.reshape(operand, tail);
    }
    if (operand.constant() != nullptr && size.is_constant() && period.is_constant() &&
        period != 0 && size.value() <= kLargestRepeat && size.value() % period.value() == 0) {
      covered.insert(covered.begin(), size.value() / period.value());
      return rewriter.reshape(rewriter.builder().broadcast(rewriter.reshape(operand, own), covered),
                              tail);
    }
  }
  return {};
}

/// An operand that does before `move` what `operand` does after it, if there is one for free.
Value before_move(const Rewriter& rewriter, Value operand, const Node& move) {
  if (operand.type().size() == 1) {
    return rewriter.reshape(operand, {});
  }
  const Shape& from = move.inputs[0].shape();
  const Shape& to = move.types[0].shape;
  if (move.is<op::Reshape>()) {
    return before_reshape(rewriter, operand, from, to);
  }
  operand = rewriter.with_rank(operand, move.types[0].rank());
  if (const auto* transpose = move.as<op::Transpose>()) {
    const bool is_free = operand.constant() != nullptr || long_axis_count(operand.shape()) <= 1;
    return is_free ? rewriter.transpose(operand, inverse_of(transpose->permutation)) : Value{};
  }
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != to[axis] && operand.shape()[axis] != 1) {
      return {};
    }
  }
  return operand;
}

class Hoister {
 public:
  Value visit(const Rewriter& rewriter, const Node& node) {
    if (node.is<op::Conv>() || node.is<op::MatMul>()) {
      fused_.insert(&node);
    }
    if (!is_elementwise(node)) {
      return {};
    }
    std::vector<size_t> whole_operands;
    for (size_t i = 0; i < aligned_operand_count(node); ++i) {
      if (node.inputs[i].shape() == node.types[0].shape) {
        whole_operands.push_back(i);
      }
    }
    const auto is_fused = [&](size_t i) { return fused_.contains(node.inputs[i].node); };
    if (std::ranges::any_of(whole_operands, is_fused)) {
      fused_.insert(&node);
      return {};
    }
    // An operand with other readers, such as the shortcut of a residual block, is stored anyway.
    std::ranges::sort(whole_operands, [&](size_t a, size_t b) {
      return rewriter.use_count(node.inputs[a]) < rewriter.use_count(node.inputs[b]);
    });
    for (const size_t i : whole_operands) {
      if (const Value result = hoist(rewriter, node, node.inputs[i])) {
        return result;
      }
    }
    return {};
  }

 private:
  /// The moves that lead to `x` from a fused node, the last one first. Empty if there is no path.
  std::vector<const Node*> moves_to(const Rewriter& rewriter, Value x) const {
    std::vector<const Node*> moves;
    bool is_shared = false;
    for (; !fused_.contains(x.node); x = x.node->inputs[0]) {
      is_shared = is_shared || rewriter.use_count(x) > 1;
      const bool copies = x.node->is<op::Transpose>() || is_crop(*x.node);
      if (moves.size() == kMostMoves || (copies ? is_shared : !x.node->is<op::Reshape>())) {
        return {};
      }
      moves.push_back(x.node);
    }
    return moves;
  }

  Value hoist(const Rewriter& rewriter, const Node& node, Value x) {
    const std::vector<const Node*> moves = moves_to(rewriter, x);
    if (moves.empty()) {
      return {};
    }
    Values operands = node.inputs;
    for (Value& operand : std::span(operands).first(aligned_operand_count(node))) {
      if (operand == x) {
        operand = moves.back()->inputs[0];
        continue;
      }
      for (const Node* move : moves) {
        operand = before_move(rewriter, operand, *move);
        if (!operand) {
          return {};
        }
      }
    }
    Value result = rewriter.builder().append(node.op, std::move(operands))[0];
    fused_.insert(result.node);
    std::for_each(moves.rbegin(), moves.rend(), [&](const Node* move) {
      result = rewriter.builder().append(move->op, {result})[0];
    });
    return result;
  }

  /// Contractions, and the elementwise nodes that follow them directly.
  std::unordered_set<const Node*> fused_;
};

}  // namespace

bool hoist_elementwise(Graph& graph) {
  Hoister hoister;
  return rewrite_values(
      graph, [&](Rewriter& rewriter, const Node& node) { return hoister.visit(rewriter, node); });
}

}  // namespace kiln

#include "compose/ops/einsum.h"

#include <algorithm>
#include <array>

#include "compose/ops/complex.h"
#include "compose/ops/matrices.h"
#include "support/ascii.h"

namespace kiln {
namespace {

/// One character for each axis. The axes under an ellipsis count down from kLastEllipsisAxis, which
/// lies below every letter, so that operands of different ranks align at the last one.
using Labels = std::string;
constexpr char kLastEllipsisAxis = '@';
constexpr int kMostEllipsisAxes = 32;
constexpr std::string_view kEllipsis = "...";
/// What an open extent counts as when transposes are weighed against each other.
constexpr double kTypicalExtent = 32;

struct Tensor {
  Value value;
  Labels labels;

  const Dim& extent(char label) const {
    return value.dim(static_cast<int64_t>(labels.find(label)));
  }
  Shape extents(const Labels& group) const {
    Shape shape;
    for (const char label : group) {
      shape.push_back(extent(label));
    }
    return shape;
  }
};

bool has(const Labels& labels, char label) {
  return labels.find(label) != Labels::npos;
}

/// The labels that are also among `others`, or that are not, in their own order.
Labels shared(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}
Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

/// The number of axes that `term` names with letters.
int named_axes(std::string_view term) {
  return static_cast<int>(std::ranges::count_if(
      to_lower(term), [](char symbol) { return symbol >= 'a' && symbol <= 'z'; }));
}

Labels parse_term(std::string_view term, int ellipsis_axes) {
  const size_t at = term.find(kEllipsis);
  const size_t dots = at == std::string_view::npos ? 0 : kEllipsis.size();
  if (named_axes(term) + dots != term.size() || ellipsis_axes > kMostEllipsisAxes) {
    fail("'{}' is not a valid einsum term", term);
  }
  Labels labels(term);
  if (dots != 0) {
    Labels hidden;
    for (int axis = ellipsis_axes - 1; axis >= 0; --axis) {
      hidden += static_cast<char>(kLastEllipsisAxis - axis);
    }
    labels.replace(at, dots, hidden);
  }
  return labels;
}

Tensor arrange(Builder& b, const Tensor& tensor, const Labels& order) {
  std::vector<int> permutation;
  std::vector<bool> taken(order.size());
  for (const char label : order) {
    size_t axis = tensor.labels.find(label);
    while (taken[axis]) {
      axis = tensor.labels.find(label, axis + 1);
    }
    taken[axis] = true;
    permutation.push_back(static_cast<int>(axis));
  }
  return {b.transpose(tensor.value, permutation), order};
}

/// Moves one axis of `label` to the end.
Labels with_last(Labels labels, char label) {
  return labels.erase(labels.find(label), 1) + label;
}

/// Takes the diagonal of repeated labels, and sums over those that are not `needed`.
Tensor simplify(Builder& b, Tensor tensor, const Labels& needed) {
  for (const char label : Labels(tensor.labels)) {
    while (std::ranges::count(tensor.labels, label) > 1) {
      tensor = arrange(b, tensor, with_last(with_last(tensor.labels, label), label));
      b.require_equal(tensor.value.dim(-2), tensor.value.dim(-1), "the extents of one label");
      tensor.value = matrix_diag_part(b, tensor.value);
      tensor.labels.pop_back();
    }
  }
  std::vector<int64_t> axes;
  for (const char label : without(tensor.labels, needed)) {
    axes.push_back(static_cast<int64_t>(tensor.labels.find(label)));
  }
  const auto sum = [&](Value part) { return b.reduce(Combiner::Sum, part, axes, false); };
  return axes.empty() ? tensor
                      : Tensor{map_parts(b, tensor.value, sum), shared(tensor.labels, needed)};
}

/// Puts the axes in the output's order. A label that it repeats becomes a diagonal.
Value spread(Builder& b, Tensor tensor, const Labels& output) {
  for (const char label : output) {
    while (std::ranges::count(tensor.labels, label) < std::ranges::count(output, label)) {
      tensor = arrange(b, tensor, with_last(tensor.labels, label));
      tensor = {matrix_diag(b, tensor.value), tensor.labels + label};
    }
  }
  return arrange(b, tensor, output).value;
}

/// One way to see two operands as left[batch, rows, inner] and right[batch, inner, columns].
struct Contraction {
  Tensor left;
  Tensor right;
  Labels batch;
  Labels rows;
  Labels inner;
  Labels columns;

  /// The number of elements that have to be moved at run time.
  double cost(const Labels& output) const {
    const auto size = [](const Shape& shape) {
      double count = 1;
      for (const Dim& dim : shape) {
        count *= dim.is_constant() ? static_cast<double>(dim.value()) : kTypicalExtent;
      }
      return count;
    };
    const auto moved = [&](const Tensor& tensor, const Labels& outer) {
      const bool in_place =
          tensor.labels == batch + outer + inner || tensor.labels == batch + inner + outer;
      return in_place || tensor.value.constant() != nullptr ? 0 : size(tensor.value.shape());
    };
    const double result = size(left.extents(batch + rows)) * size(right.extents(columns));
    return moved(left, rows) + moved(right, columns) +
           (batch + rows + columns == output ? 0 : result);
  }
};

/// Tries each group of labels in the order of every tensor that has it.
Contraction cheapest_contraction(const Tensor& first, const Tensor& second, const Labels& output) {
  Labels distinct;
  for (const char label : output) {
    distinct += without({label}, distinct);
  }
  std::vector<Contraction> candidates;
  for (const auto& [left, right] : {std::pair(first, second), std::pair(second, first)}) {
    const Labels common = shared(left.labels, right.labels);
    const Labels rows = without(left.labels, common);
    const Labels columns = without(right.labels, common);
    for (const Labels& batch_order : {left.labels, right.labels, distinct}) {
      const Labels batch = shared(shared(batch_order, common), output);
      for (const Labels& inner_order : {left.labels, right.labels}) {
        const Labels inner = without(shared(inner_order, common), output);
        for (const Labels& row_order : {rows, shared(distinct, rows)}) {
          candidates.push_back({left, right, batch, row_order, inner, columns});
          candidates.push_back({left, right, batch, row_order, inner, shared(distinct, columns)});
        }
      }
    }
  }
  return *std::ranges::min_element(candidates, {},
                                   [&](const Contraction& way) { return way.cost(output); });
}

/// The operand as [batch..., first, second], or with those two swapped (and `swapped` set) if that
/// leaves its last axis in place.
Value as_matrices(Builder& b, const Tensor& tensor, const Labels& batch, Labels first,
                  Labels second, bool& swapped) {
  swapped = !first.empty() && !second.empty() && has(first, tensor.labels.back());
  if (swapped) {
    std::swap(first, second);
  }
  Shape shape = tensor.extents(batch);
  shape.insert(shape.end(), {product(tensor.extents(first)), product(tensor.extents(second))});
  return b.reshape(arrange(b, tensor, batch + first + second).value, shape);
}

Tensor contract(Builder& b, const Contraction& way) {
  for (const char label : way.batch + way.inner) {
    if (label > kLastEllipsisAxis) {
      b.require_equal(way.left.extent(label), way.right.extent(label),
                      fmt::format("the extents of einsum label '{}'", label));
    }
  }
  bool transpose_left = false;
  bool transpose_right = false;
  const Value left = as_matrices(b, way.left, way.batch, way.rows, way.inner, transpose_left);
  const Value right = as_matrices(b, way.right, way.batch, way.inner, way.columns, transpose_right);
  const Value result = bilinear(b, left, right, [&](Value x, Value y) {
    return way.inner.empty() ? b.mul(x, y) : b.matmul(x, y, transpose_left, transpose_right);
  });
  Shape shape(result.shape().begin(), result.shape().end() - 2);
  for (const Shape& part : {way.left.extents(way.rows), way.right.extents(way.columns)}) {
    shape.insert(shape.end(), part.begin(), part.end());
  }
  return {b.reshape(result, shape), way.batch + way.rows + way.columns};
}

}  // namespace

Value einsum(Builder& b, std::string_view equation, const Values& operands) {
  const size_t arrow = equation.find("->");
  const std::string_view inputs = equation.substr(0, arrow);
  const size_t comma = inputs.find(',');
  if (arrow == std::string_view::npos ||
      operands.size() != (comma == std::string_view::npos ? 1 : 2)) {
    fail("the einsum equation '{}' needs an arrow, and a term for each of one or two operands",
         equation);
  }
  const std::array terms{inputs.substr(0, comma), inputs.substr(comma + 1)};
  std::vector<Tensor> tensors;
  Labels known;
  int ellipsis_axes = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const int hidden = operands[i].rank() - named_axes(terms[i]);
    tensors.push_back({operands[i], parse_term(terms[i], hidden)});
    if (tensors[i].labels.size() != operands[i].rank()) {
      fail("the einsum term '{}' does not suit the shape {}", terms[i],
           shape_string(operands[i].shape()));
    }
    ellipsis_axes = std::max(ellipsis_axes, hidden);
    known += tensors[i].labels;
  }
  const Labels output = parse_term(equation.substr(arrow + 2), ellipsis_axes);
  if (!without(output, known).empty()) {
    fail("the result of the einsum equation '{}' has a label that no operand has", equation);
  }
  if (tensors.size() == 1) {
    return spread(b, simplify(b, tensors[0], output), output);
  }
  const Tensor first = simplify(b, tensors[0], output + tensors[1].labels);
  const Tensor second = simplify(b, tensors[1], output + first.labels);
  return spread(b, contract(b, cheapest_contraction(first, second, output)), output);
}

}  // namespace kiln

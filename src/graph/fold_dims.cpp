#include "graph/fold_dims.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kiln/error.h"

namespace kiln {
namespace {

using Dims = std::vector<Dim>;
constexpr int64_t kMostElements = 64;

bool is_small(const Type& type) {
  return is_static(type.shape) && type.size().value() <= kMostElements;
}

bool holds_dims(const Type& type) {
  return (type.dtype == DType::Int32 || type.dtype == DType::Int64) && is_small(type);
}

/// Runs a movement op on the dims' positions, so that its meaning is not written out again here.
std::optional<Dims> fold_movement(const Node& node, Folder folder) {
  Dims pool;
  std::vector<std::unique_ptr<Node>> stand_ins;
  Values inputs;
  for (const Value input : node.inputs) {
    if (node.is<op::Gather>() && !inputs.empty()) {
      if (input.constant() == nullptr) {
        return std::nullopt;
      }
      inputs.push_back(input);
      continue;
    }
    const std::optional<Dims> dims = known_dims(input);
    if (!dims) {
      return std::nullopt;
    }
    std::vector<int64_t> positions(dims->size());
    std::iota(positions.begin(), positions.end(), pool.size());
    pool.insert(pool.end(), dims->begin(), dims->end());
    const Array array =
        Array::from_integers(input.dtype(), static_extents(input.shape()), positions);
    stand_ins.push_back(std::make_unique<Node>(op::Constant{array}, Values{}, ""));
    stand_ins.back()->types = {input.type()};
    inputs.push_back(stand_ins.back()->result());
  }
  Node moved(node.op, inputs, node.name);
  moved.types = node.types;
  const auto results = folder(moved);
  if (!results) {
    return std::nullopt;
  }
  Dims dims;
  for (const int64_t position : results->front().integers()) {
    dims.push_back(pool.at(position));
  }
  return dims;
}

std::optional<Dim> combine(BinaryKind kind, const Dim& a, const Dim& b) {
  const bool positive = a.bounds().lower >= 0 && b.bounds().lower >= 0;
  switch (kind) {
    case BinaryKind::Add:
      return a + b;
    case BinaryKind::Sub:
      return a - b;
    case BinaryKind::Mul:
      return a * b;
    case BinaryKind::Min:
      return min(a, b);
    case BinaryKind::Max:
      return max(a, b);
    case BinaryKind::FloorDiv:
      return floor_div(a, b);
    case BinaryKind::FloorMod:
      return floor_mod(a, b);
    case BinaryKind::Div:
      return positive ? std::optional(floor_div(a, b)) : std::nullopt;
    case BinaryKind::Rem:
      return positive ? std::optional(floor_mod(a, b)) : std::nullopt;
    default:
      return std::nullopt;
  }
}

std::optional<Dim> decide(CompareKind kind, const Dim& a, const Dim& b) {
  const Bounds gap = (b - a).bounds();
  if (kind == CompareKind::Equal || kind == CompareKind::NotEqual) {
    const bool decided = a == b || gap.lower > 0 || gap.upper < 0;
    return decided ? std::optional<Dim>((a == b) == (kind == CompareKind::Equal)) : std::nullopt;
  }
  const int64_t least = kind == CompareKind::Less ? 1 : 0;
  const bool decided = gap.lower >= least || gap.upper < least;
  return decided ? std::optional<Dim>(gap.lower >= least) : std::nullopt;
}

/// Other formulas, such as a hash of a size, are better left to tensors.
bool could_be_size(const Dim& dim) {
  constexpr size_t kHighestDegree = 8;
  const auto is_modest = [](const Term& term) {
    return term.factors.size() <= kHighestDegree && std::in_range<int32_t>(term.coefficient);
  };
  return dim.terms().size() <= kMostElements && std::ranges::all_of(dim.terms(), is_modest);
}

/// A constant wraps at once. An open dim wraps when it becomes an element of a tensor.
Dim wrapped(const Dim& dim, DType dtype) {
  return dim.is_constant() && dtype == DType::Int32 ? Dim(static_cast<int32_t>(dim.value())) : dim;
}

std::optional<Dims> fold_elementwise(const Node& node) {
  const size_t count = node.types[0].size().value();
  std::vector<Dims> operands;
  for (const Value input : node.inputs) {
    std::optional<Dims> dims = known_dims(input);
    if (node.is<op::Select>() && operands.empty() && input.constant() != nullptr) {
      dims = to_shape(input.constant()->integers());
    }
    if (!dims || (dims->size() != count && dims->size() != 1)) {
      return std::nullopt;
    }
    operands.push_back(dims->size() == count ? *dims : Dims(count, dims->front()));
  }
  Dims result;
  for (size_t i = 0; i < count; ++i) {
    const Dim& first = operands[0][i];
    std::optional<Dim> element;
    if (const auto* binary = node.as<op::Binary>()) {
      element = combine(binary->kind, first, operands[1][i]);
    } else if (const auto* compare = node.as<op::Compare>()) {
      element = decide(compare->kind, first, operands[1][i]);
    } else if (node.is<op::Select>()) {
      element = operands[first == 0 ? 2 : 1][i];
    } else if (node.is<op::Cast>()) {
      element = first;
    } else if (const auto* unary = node.as<op::Unary>(); unary && unary->kind == UnaryKind::Neg) {
      element = -first;
    }
    if (!element || !could_be_size(*element)) {
      return std::nullopt;
    }
    result.push_back(wrapped(*element, node.types[0].dtype));
  }
  return result;
}

std::optional<Dims> fold_reduction(const Node& node, Combiner combiner) {
  const std::optional<Dims> dims = known_dims(node.inputs[0]);
  if (!dims || dims->empty() || node.types[0].size() != 1 || combiner == Combiner::Mean) {
    return std::nullopt;
  }
  Dim total = dims->front();
  for (const Dim& dim : std::span(*dims).subspan(1)) {
    if (combiner == Combiner::Sum || combiner == Combiner::Product) {
      total = combiner == Combiner::Sum ? total + dim : total * dim;
    } else {
      total = combiner == Combiner::Min ? min(total, dim) : max(total, dim);
    }
  }
  return Dims{wrapped(total, node.types[0].dtype)};
}

}  // namespace

std::optional<Dims> known_dims(Value value) {
  if (const auto* values = value.node->as<op::DimValues>()) {
    return values->dims;
  }
  if (value.constant() != nullptr && holds_dims(value.type())) {
    return to_shape(value.constant()->integers());
  }
  return std::nullopt;
}

std::optional<Dims> fold_dims(const Node& node, Folder folder) {
  const auto is_symbolic = [](Value input) { return input.node->is<op::DimValues>(); };
  if (node.types.size() != 1 || std::ranges::none_of(node.inputs, is_symbolic) ||
      !(node.is<op::Compare>() ? is_small(node.types[0]) : holds_dims(node.types[0]))) {
    return std::nullopt;
  }
  try {
    if (is_elementwise(node)) {
      return fold_elementwise(node);
    }
    if (const auto* reduce = node.as<op::Reduce>()) {
      return fold_reduction(node, reduce->combiner);
    }
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;  // It overflows or is too long as a dim, but is valid as a tensor.
  }
  if (node.is<op::Reshape>()) {
    return known_dims(node.inputs[0]);
  }
  bool is_fixed = true;
  for_each_dim(node, [&](const Dim& dim) { is_fixed = is_fixed && dim.is_constant(); });
  const bool moves = node.is<op::Slice>() || node.is<op::Concat>() || node.is<op::Transpose>() ||
                     node.is<op::Broadcast>() || node.is<op::Gather>() || node.is<op::Pad>() ||
                     node.is<op::UpdateSlice>();
  return moves && is_fixed && folder != nullptr ? fold_movement(node, folder) : std::nullopt;
}

}  // namespace kiln

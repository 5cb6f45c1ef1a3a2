#include "tools/convert/float64_facts.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

namespace kiln {
namespace {

using Facts = Float64Facts;
using enum Facts::Narrowed;

/// Every whole number up to these is a Float32, and a Float64.
constexpr double kWholeInFloat32 = 0x1p24;
constexpr double kWholeInFloat64 = 0x1p53;

/// Settles whether a result that has been rounded is exact after all, or may be out of range.
Facts rounded(Facts facts) {
  facts.is_whole = facts.is_whole && facts.largest <= kWholeInFloat64;
  if (facts.is_whole) {
    facts.smallest = 1;
    facts.narrowed = facts.largest <= kWholeInFloat32 ? Exact : Near;
  } else if (facts.narrowed != Wrong) {
    facts.narrowed = facts.smallest >= FLT_MIN && facts.largest <= FLT_MAX ? Near : Last;
  }
  return facts;
}

Facts of_constant(const Array& array) {
  Facts facts{Exact, true, false, HUGE_VAL, 0};
  bool is_exact = true;
  for (const double value : array.values<double>()) {
    const double size = std::abs(value);
    is_exact = is_exact &&
               (!std::isfinite(value) || (size <= FLT_MAX && static_cast<float>(value) == value));
    facts.is_whole = facts.is_whole && size <= kWholeInFloat64 && value == std::floor(value);
    facts.may_be_negative = facts.may_be_negative || value < 0;
    if (size > 0 && std::isfinite(size)) {
      facts.smallest = std::min(facts.smallest, size);
      facts.largest = std::max(facts.largest, size);
    }
  }
  return is_exact ? facts : rounded(facts);
}

Facts of_widened(Value x) {
  const DType dtype = x.dtype();
  if (is_float(dtype)) {
    // Subnormal numbers are flushed to zero.
    return dtype == DType::Float16 ? Facts{Exact, false, true, 0x1p-24, 0x1p16}
                                   : Facts{Exact, false, true, FLT_MIN, FLT_MAX};
  }
  if (dtype == DType::UInt64) {
    return {};
  }
  // An extent has 32 bits in TFLite.
  const auto* sizes = x.node->as<op::DimValues>();
  const auto is_extent = [](const Dim& dim) {
    return dim.is_constant() ? std::in_range<int32_t>(dim.value())
                             : dim.as_symbol() != nullptr && dim.bounds().lower > 0;
  };
  const bool is_narrow = sizes != nullptr && std::ranges::all_of(sizes->dims, is_extent);
  const int bits = is_narrow ? 32 : 8 * size_of(dtype);
  return rounded({Near, true, is_signed_integer(dtype), 1, std::ldexp(1.0, bits)});
}

Facts either(const Facts& a, const Facts& b) {
  return {std::min(a.narrowed, b.narrowed), a.is_whole && b.is_whole,
          a.may_be_negative || b.may_be_negative, std::min(a.smallest, b.smallest),
          std::max(a.largest, b.largest)};
}

Facts of_unary(UnaryKind kind, Facts x) {
  switch (kind) {
    case UnaryKind::Floor:
    case UnaryKind::Ceil:
    case UnaryKind::Trunc:
    case UnaryKind::RoundEven:
    case UnaryKind::RoundAway:
      return x.is_whole || x.narrowed == Exact
                 ? Facts{x.narrowed, x.is_whole, x.may_be_negative, 1, std::ceil(x.largest)}
                 : Facts{};
    case UnaryKind::Sqrt:
      return x.narrowed >= Near
                 ? rounded({Near, false, false, std::sqrt(x.smallest), std::sqrt(x.largest)})
                 : Facts{};
    case UnaryKind::Rsqrt:
      return x.narrowed >= Near ? rounded({Near, false, false, 1 / std::sqrt(x.largest),
                                           1 / std::sqrt(x.smallest)})
                                : Facts{};
    default:
      // Any other function may magnify the error of its argument.
      return x.narrowed == Exact ? Facts{Last, false, true, 0, HUGE_VAL} : Facts{};
  }
}

Facts of_binary(BinaryKind kind, const Facts& a, const Facts& b) {
  Facts facts = either(a, b);
  const bool are_exact = facts.narrowed == Exact;
  const bool are_near = facts.narrowed >= Near;
  bool holds = are_near;
  switch (kind) {
    case BinaryKind::Add:
    case BinaryKind::Sub: {
      const bool may_cancel = kind == BinaryKind::Sub || facts.may_be_negative;
      holds = may_cancel ? are_exact : are_near;
      facts.may_be_negative = may_cancel;
      facts.smallest *= may_cancel ? FLT_EPSILON / 2 : 1;
      facts.largest = a.largest + b.largest;
      break;
    }
    case BinaryKind::Mul:
      facts.smallest = a.smallest * b.smallest;
      facts.largest = a.largest * b.largest;
      break;
    case BinaryKind::Div:
      facts.is_whole = false;
      facts.smallest = a.smallest / b.largest;
      facts.largest = a.largest / b.smallest;
      break;
    default:
      return are_exact ? Facts{Last, false, true, 0, HUGE_VAL} : Facts{};
  }
  facts.narrowed = holds ? Near : Wrong;
  return rounded(facts);
}

Facts of_reduction(const Node& node, const op::Reduce& reduce, Facts x) {
  double count = 1;
  for (const int axis : reduce.axes) {
    count *=
        static_cast<double>(std::min<int64_t>(node.inputs[0].dim(axis).bounds().upper, INT32_MAX));
  }
  if (reduce.combiner == Combiner::Min || reduce.combiner == Combiner::Max) {
    // Of no values, these are infinite.
    x.is_whole = x.is_whole && node.inputs[0].type().size().bounds().lower > 0;
    return x.is_whole || x.narrowed == Exact ? x : Facts{};
  }
  // A long sum of floats gathers many roundings.
  if (!x.is_whole || reduce.combiner != Combiner::Sum || x.largest * count > kWholeInFloat64) {
    return {};
  }
  x.largest *= count;
  return rounded(x);
}

/// Whether each element of the result is one of an operand, or that with another sign.
bool only_picks_elements(const Node& node) {
  if (const auto* unary = node.as<op::Unary>()) {
    return unary->kind == UnaryKind::Abs || unary->kind == UnaryKind::Neg;
  }
  if (const auto* binary = node.as<op::Binary>()) {
    return binary->kind == BinaryKind::Min || binary->kind == BinaryKind::Max;
  }
  return node.is<op::Select>() || node.is<op::Reshape>() || node.is<op::Transpose>() ||
         node.is<op::Broadcast>() || node.is<op::Slice>() || node.is<op::UpdateSlice>() ||
         node.is<op::Pad>() || node.is<op::Concat>() || node.is<op::Gather>();
}

Facts of_node(const Node& node, const std::vector<Facts>& operands) {
  if (const Array* array = node.result().constant()) {
    return of_constant(*array);
  }
  if (node.is<op::Cast>()) {
    return operands.empty() ? of_widened(node.inputs[0]) : operands[0];
  }
  const auto* unary = node.as<op::Unary>();
  if (only_picks_elements(node)) {
    Facts facts = operands[0];
    for (const Facts& other : operands) {
      facts = either(facts, other);
    }
    facts.may_be_negative =
        unary == nullptr ? facts.may_be_negative : unary->kind == UnaryKind::Neg;
    return facts;
  }
  if (unary != nullptr) {
    return of_unary(unary->kind, operands[0]);
  }
  if (const auto* binary = node.as<op::Binary>()) {
    return of_binary(binary->kind, operands[0], operands[1]);
  }
  if (const auto* reduce = node.as<op::Reduce>()) {
    return of_reduction(node, *reduce, operands[0]);
  }
  if (const auto* sequence = node.as<op::Iota>()) {
    const int64_t count = std::min<int64_t>(sequence->extent.bounds().upper, INT32_MAX);
    return rounded({Near, true, false, 1, static_cast<double>(count)});
  }
  return {};
}

}  // namespace

std::unordered_map<const Node*, Float64Facts> find_float64_facts(const Graph& graph) {
  std::unordered_map<const Node*, Facts> known;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.types.size() != 1 || node.types[0].dtype != DType::Float64) {
      return;
    }
    std::vector<Facts> operands;
    for (const Value input : node.inputs) {
      if (input.dtype() == DType::Float64) {
        const auto found = known.find(input.node);
        operands.push_back(found == known.end() ? Facts{} : found->second);
      }
    }
    if (const Facts facts = of_node(node, operands); facts.narrowed != Wrong || facts.is_whole) {
      known.emplace(&node, facts);
    }
  });
  return known;
}

}  // namespace kiln

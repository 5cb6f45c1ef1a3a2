#include "plan/legalize/simplify_integers.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace kiln::plan {
namespace {

/// The second operand of `node`, if that is the given Binary of Int32 and the operand is constant.
const Array* constant_operand(const Node* node, BinaryKind kind) {
  const auto* binary = node != nullptr ? node->as<op::Binary>() : nullptr;
  const bool matches =
      binary != nullptr && binary->kind == kind && node->types[0].dtype == DType::Int32;
  return matches ? node->inputs[1].constant() : nullptr;
}

Bounds bounds_of(const Array& array) {
  Bounds bounds{Bounds::kNone, -Bounds::kNone};
  for (const int64_t value : array.integers()) {
    bounds = {std::min(bounds.lower, value), std::max(bounds.upper, value)};
  }
  return bounds;
}

Value stay_in_float(Builder& b, Value x) {
  constexpr int64_t kLargestExact = 1 << 24;
  const Array* addend = constant_operand(x.node, BinaryKind::Add);
  const Node& cast = addend != nullptr ? *x.node->inputs[0].node : *x.node;
  if (!cast.is<op::Cast>() || x.dtype() != DType::Int32) {
    return {};
  }
  const Value sums = cast.inputs[0];
  const Bounds bounds = addend != nullptr ? bounds_of(*addend) : Bounds{0, 0};
  if (!sums.node->is<op::Conv>() || sums.dtype() != DType::Float32 ||
      !is_integer(sums.node->inputs[0].dtype()) || bounds.lower < -kLargestExact ||
      bounds.upper > kLargestExact) {
    return {};
  }
  return addend != nullptr ? b.add(sums, b.cast(x.node->inputs[1], DType::Float32)) : sums;
}

/// rounding_shift_right(product, s) + `zero`, where `reader` reads the sum.
Value expand_rounding_shift(Builder& b, Value product, Value shift, int64_t zero,
                            const Node* reader) {
  const Array* multiplier = constant_operand(product.node, BinaryKind::RoundingMulHigh);
  Bounds shifts = bounds_of(*shift.constant());
  if (multiplier == nullptr || bounds_of(*multiplier).lower < 0 || shifts.lower < 1 ||
      shifts.upper > 30) {
    return {};
  }
  // The product is no larger than its multiplier, which must leave room for what is added.
  int64_t largest = bounds_of(*multiplier).upper + 1;
  const Array* floor = constant_operand(reader, BinaryKind::Max);
  if (floor == nullptr || bounds_of(*floor).lower < zero) {
    product =
        b.add(product, b.binary(BinaryKind::ShiftRight, product, b.integer(DType::Int32, 31)));
  } else if (shifts.lower > 1) {
    // Without negative results the last bit cannot matter, and leaving it out is cheaper.
    product = b.binary(BinaryKind::ShiftRight, product, b.integer(DType::Int32, 1));
    shift = b.sub(shift, 1);
    largest = (largest / 2) + 1;
    --shifts.upper;
  }
  const int64_t room = (std::numeric_limits<int32_t>::max() - largest) >> (shifts.upper - 1);
  if (room < 1) {
    return {};
  }
  const int64_t early = (2 * std::abs(zero)) + 1 <= room ? zero : 0;
  const Value addend =
      b.binary(BinaryKind::ShiftLeft, b.integer(DType::Int32, (2 * early) + 1), b.sub(shift, 1));
  const Value result = b.binary(BinaryKind::ShiftRight, b.add(product, addend), shift);
  return early == zero ? result : b.add(result, b.integer(DType::Int32, zero));
}

}  // namespace

SoleReaders find_sole_readers(const Graph& graph) {
  SoleReaders readers;
  const auto note = [&](const Values& values, const Node* reader) {
    for (const Value value : values) {
      if (const auto [entry, is_new] = readers.try_emplace(value.node, reader); !is_new) {
        entry->second = nullptr;
      }
    }
  };
  note(graph.body.results, nullptr);
  for_each_node(graph.body, [&](const Node& node) {
    note(node.inputs, &node);
    for (const Region& region : node.regions) {
      note(region.results, nullptr);
    }
  });
  return readers;
}

Value simplify_integers(Builder& b, const Node& node, const Values& inputs,
                        const SoleReaders& readers) {
  if (inputs.empty() || readers.at(node.inputs[0].node) != &node) {
    return {};
  }
  const auto reader_of = [&](const Node& source) {
    const auto found = readers.find(&source);
    return found != readers.end() ? found->second : nullptr;
  };
  const auto adds_zero_point = [](const Node* candidate) {
    const Array* addend = constant_operand(candidate, BinaryKind::Add);
    return addend != nullptr && addend->rank() == 0 && std::abs(addend->integer_at(0)) <= 1 << 16;
  };
  const Node& source = *inputs[0].node;
  if (constant_operand(&node, BinaryKind::Add) != nullptr &&
      constant_operand(&source, BinaryKind::Add) != nullptr) {
    return b.add(source.inputs[0], b.add(source.inputs[1], inputs[1]));
  }
  if (node.is<op::Cast>() && node.types[0].dtype == DType::Float32) {
    return stay_in_float(b, inputs[0]);
  }
  // A shift that a zero point follows waits for that.
  if (constant_operand(&node, BinaryKind::RoundingShiftRight) != nullptr &&
      !adds_zero_point(reader_of(node))) {
    return expand_rounding_shift(b, inputs[0], inputs[1], 0, reader_of(node));
  }
  if (adds_zero_point(&node) &&
      constant_operand(&source, BinaryKind::RoundingShiftRight) != nullptr) {
    return expand_rounding_shift(b, source.inputs[0], source.inputs[1],
                                 inputs[1].constant()->integer_at(0), reader_of(node));
  }
  return {};
}

}  // namespace kiln::plan

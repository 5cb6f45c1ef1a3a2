#include "reference/fold.h"

#include <algorithm>

#include "reference/evaluate.h"
#include "support/error.h"

namespace kiln::reference {
namespace {

/// A result of up to this many elements is always worth storing.
constexpr double kSmallResult = 64 * 1024;
/// How much a larger result may outgrow its operands.
constexpr double kGrowth = 1.25;
/// In multiply-adds: a fraction of a second.
constexpr double kWorkBudget = 256e6;

bool is_foldable(const Node& node) {
  if (node.is<op::Parameter>() || node.is<op::ReadState>() || node.is<op::WriteState>() ||
      (node.is<op::RuntimeCall>() && has_effects(node)) || !node.regions.empty() ||
      !node.symbols.empty()) {
    return false;
  }
  bool known = std::ranges::all_of(node.inputs, [](Value x) { return x.constant() != nullptr; });
  for_each_dim(node, [&](const Dim& dim) { known = known && dim.is_constant(); });
  return known;
}

/// As a double, which cannot overflow.
double element_count(const Type& type) {
  double count = 1;
  for (const Dim& dim : type.shape) {
    count *= static_cast<double>(dim.value());
  }
  return count;
}

double tap_count(const Window& window) {
  double count = 1;
  for (const WindowAxis& axis : window) {
    count *= static_cast<double>(axis.size);
  }
  return count;
}

/// The steps that a node takes, where they outnumber its elements.
double work(const Node& node) {
  const auto input_extent = [&](int input, int axis) {
    return static_cast<double>(node.inputs[input].dim(axis).value());
  };
  if (const auto* matmul = node.as<op::MatMul>()) {
    return element_count(node.types[0]) * input_extent(0, matmul->transpose_a ? -2 : -1);
  }
  if (node.is<op::NarrowMatMul>()) {
    return element_count(node.types[0]) * input_extent(0, -1);
  }
  if (const auto* conv = node.as<op::Conv>()) {
    return element_count(node.types[0]) * tap_count(conv->window) * input_extent(1, -2);
  }
  if (const auto* conv = node.as<op::ConvTranspose>()) {
    return element_count(node.inputs[0].type()) * tap_count(conv->window) * input_extent(1, -1);
  }
  if (const auto* pool = node.as<op::Pool>()) {
    return element_count(node.types[0]) * tap_count(pool->window);
  }
  return 0;
}

bool is_within_budget(const Node& node) {
  double operands = 0;
  for (const Value input : node.inputs) {
    operands += element_count(input.type());
  }
  const double limit = std::max(kSmallResult, kGrowth * operands);
  const auto fits = [&](const Type& type) { return element_count(type) <= limit; };
  const auto* call = node.as<op::RuntimeCall>();
  return node.is<op::Bitcast>() || (call != nullptr && call->routine == Routine::MakeTable) ||
         (std::ranges::all_of(node.types, fits) && work(node) <= kWorkBudget);
}

}  // namespace

std::optional<std::vector<Array>> fold(const Node& node) {
  return is_foldable(node) && is_within_budget(node) ? fold_without_budget(node) : std::nullopt;
}

std::optional<std::vector<Array>> fold_without_budget(const Node& node) {
  if (!is_foldable(node)) {
    return std::nullopt;
  }
  std::vector<Array> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value input : node.inputs) {
    inputs.push_back(*input.constant());
  }
  Symbols none;
  try {
    return evaluate({node, inputs, none});
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    // The node may lie in a branch that no run takes, so the failure has to wait for a run.
    return std::nullopt;
  }
}

}  // namespace kiln::reference

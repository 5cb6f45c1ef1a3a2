#include "plan/sweep/attention_kernel.h"

#include <algorithm>

namespace kiln::plan {
namespace {

using Term = Expression::Term;

/// Makes `first` go on with `next`, whose loads from `buffer` stand for the value of `first`.
void append(Expression& first, const Expression& next, int buffer) {
  const int value = static_cast<int>(first.terms.size()) - 1;
  std::vector<int> places;
  for (Term term : next.terms) {
    if (term.kind == Term::Kind::Load && next.loads[term.source].buffer == buffer) {
      places.push_back(value);
      continue;
    }
    if (term.kind == Term::Kind::Load) {
      first.loads.push_back(next.loads[term.source]);
      term.source = static_cast<int>(first.loads.size()) - 1;
    }
    std::ranges::for_each(term.operands, [&](int& operand) { operand = places[operand]; });
    places.push_back(static_cast<int>(first.terms.size()));
    first.terms.push_back(std::move(term));
  }
}

}  // namespace

std::optional<Kernel> as_attention(std::span<const Kernel> chain) {
  constexpr int64_t kFewestRows = 8;
  constexpr int64_t kWidestHead = 1024;
  const Kernel& first = chain.front();
  const Kernel& softmax = chain.end()[-2];
  const auto maps = chain.subspan(1, chain.size() - 3);
  const auto is_plain_map = [&](const Kernel& kernel) {
    return kernel.anchor == nullptr && kernel.epilogue.tables.empty() &&
           kernel.outputs[0].shape == first.outputs[0].shape;
  };
  const auto is_narrow = [](const Dim& extent) {
    return extent.is_constant() && extent.value() > 0 && extent.value() <= kWidestHead;
  };
  const auto is_single = [](const View& view) {
    return view.dtype == DType::Float32 && view.has_dense_rows();
  };
  if (softmax.algorithm != Algorithm::Softmax || softmax.anchor->as<op::Softmax>()->logarithm ||
      !std::ranges::all_of(maps, is_plain_map)) {
    return std::nullopt;
  }
  Kernel kernel = chain.back();
  const int weights = softmax.outputs[0].buffer;
  if (kernel.inputs[0].buffer != weights ||
      std::ranges::count(kernel.epilogue.loads, weights, &View::buffer) > 0) {
    return std::nullopt;
  }
  kernel.inputs = {first.inputs[0], first.inputs[1], kernel.inputs[1]};
  const Dim& rows = first.outputs[0].shape.end()[-2];
  const Dim& keys = first.outputs[0].shape.back();
  if (!(rows.is_constant() ? rows.value() >= kFewestRows : rows == keys) ||
      keys.bounds().lower < 1 || !std::ranges::all_of(kernel.inputs, is_single) ||
      !is_single(softmax.inputs[0]) || !is_narrow(first.inputs[0].shape.back()) ||
      !is_narrow(kernel.inputs[2].shape.back())) {
    return std::nullopt;
  }
  kernel.algorithm = Algorithm::Attention;
  kernel.name = softmax.name;
  kernel.multiply_adds += first.multiply_adds;
  kernel.prologue = first.epilogue;
  for (size_t i = 0; i < maps.size(); ++i) {
    append(kernel.prologue, maps[i].epilogue, chain[i].outputs[0].buffer);
  }
  return kernel;
}

}  // namespace kiln::plan

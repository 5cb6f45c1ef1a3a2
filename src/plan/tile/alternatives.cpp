#include "plan/tile/alternatives.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/integers.h"

namespace kiln::plan {
namespace {

std::string describe(const Type& type) {
  std::vector<std::string> extents;
  for (const Dim& extent : type.shape) {
    extents.push_back(extent.is_constant() ? std::to_string(extent.value()) : "?");
  }
  return fmt::format("{}[{}]", name_of(type.dtype), fmt::join(extents, ","));
}

const Window* window_of(const Node& node) {
  if (const auto* conv = node.as<op::Conv>()) {
    return &conv->window;
  }
  return node.is<op::Pool>() ? &node.as<op::Pool>()->window : nullptr;
}

/// Those that give the kernel as it is.
Choices choices_of(const Kernel& kernel) {
  const Tiling& tiling = kernel.tiling;
  Choices choices{.rows = tiling.rows,
                  .block = static_cast<int>(std::min<int64_t>(tiling.block, 1 << 20))};
  if (kernel.algorithm != Algorithm::Window) {
    choices.winograd = tiling.edge;
    choices.vectors = tiling.vectors;
    choices.paired = tiling.is_paired ? 1 : 0;
    choices.staged = kernel.algorithm == Algorithm::Staged ? 1 : 0;
  }
  if (kernel.algorithm == Algorithm::Contraction) {
    choices.lines = tiling.by_lines ? 1 : 0;
    choices.sparse = tiling.skips_zeros ? 1 : 0;
  }
  return choices;
}

void add_algorithms(const Kernel& kernel, const Target& target, std::vector<Choices>& list) {
  const bool is_staged = kernel.algorithm == Algorithm::Staged;
  // Floats lose precision there, so a slight gain is no reason to stage them.
  if (is_staged || target.find_tile_multiply(kernel.inputs[1].dtype) != nullptr) {
    list.push_back({.staged = is_staged ? 0 : 1});
  }
  if (kernel.tiling.skips_zeros) {
    list.push_back({.sparse = 0});
  }
  const Window* window = window_of(*kernel.anchor);
  const auto is_small = [](const WindowAxis& axis) { return axis.size == 3 && axis.stride == 1; };
  if (window != nullptr && std::ranges::any_of(*window, is_small)) {
    for (const int edge : {0, 2, 4}) {
      if (edge != kernel.tiling.edge) {
        list.push_back({.winograd = edge, .staged = 0});
      }
    }
  }
}

}  // namespace

std::string layer_key(const Kernel& kernel) {
  if (kernel.algorithm < Algorithm::Window || kernel.algorithm > Algorithm::Staged) {
    return "";
  }
  const Node& node = *kernel.anchor;
  std::string key = node.is<op::MatMul>() ? "matmul" : "conv";
  key = node.is<op::Pool>() ? "pool" : key;
  for (const Value input : node.inputs) {
    key += " " + describe(input.type());
  }
  if (const Window* window = window_of(node)) {
    for (const WindowAxis& axis : *window) {
      key += fmt::format(" {}/{}/{}", axis.size, axis.stride, axis.dilation);
    }
  }
  return key + " -> " + describe(node.types[0]);
}

std::vector<Choices> alternatives_to(const Kernel& kernel, const Target& target) {
  if (layer_key(kernel).empty()) {
    return {};
  }
  const Tiling& tiling = kernel.tiling;
  const Choices present = choices_of(kernel);
  const bool is_window = kernel.algorithm == Algorithm::Window;
  std::vector<Choices> list;
  const auto vary = [&](const Choices& change) {
    const Choices changed = combined(change, present);
    if (changed != present && std::ranges::count(list, changed) == 0) {
      list.push_back(changed);
    }
  };
  // A longer block or a taller tile than the result has would change nothing.
  const Shape& shape = kernel.outputs[0].shape;
  const int64_t all_rows = estimate(product(std::span(shape).first(shape.size() - 1)));
  const int64_t longest = is_window ? estimate(shape.end()[-3]) : ceil_div(all_rows, tiling.rows);
  const int64_t tallest = is_window || tiling.by_lines ? estimate(shape.end()[-2]) : all_rows;
  const auto vary_block = [&](int64_t block) {
    vary({.block = static_cast<int>(
              std::max<int64_t>(std::min({block, longest, int64_t{1} << 20}), 1))});
  };
  const int free_registers = target.vector_registers - 1 - tiling.multiply.cost.registers;
  const auto most_rows = [&](int vectors) { return std::min((free_registers / vectors) - 1, 16); };
  if (!is_window) {
    add_algorithms(kernel, target, list);
  }
  vary_block(tiling.block * 3);
  vary_block(tiling.block / 3);
  if (tiling.multiply.tile > 1) {
    return list;
  }
  // The planner chooses the rest to go with another width.
  const int64_t columns = estimate(kernel.outputs[0].shape.back());
  for (const int vectors :
       {tiling.vectors + 1, tiling.vectors - 1, tiling.vectors + 2, tiling.vectors - 2}) {
    if (!is_window && vectors >= 1 &&
        vectors <= std::min<int64_t>(ceil_div(columns, tiling.multiply.lanes), 8) &&
        most_rows(vectors) >= 1) {
      list.push_back({.winograd = present.winograd, .vectors = vectors, .staged = present.staged});
    }
  }
  if (kernel.algorithm == Algorithm::Contraction && kernel.anchor->is<op::Conv>()) {
    list.push_back({.winograd = 0, .lines = tiling.by_lines ? 0 : 1, .staged = 0});
  }
  if (kernel.algorithm == Algorithm::Contraction && columns < 8 * tiling.multiply.lanes) {
    list.push_back({.winograd = 0, .paired = tiling.is_paired ? 0 : 1, .staged = 0});
  }
  const int most = most_rows(tiling.vectors * (tiling.is_paired ? 2 : 1));
  for (const int rows :
       {most, tiling.rows - 1, tiling.rows + 1, tiling.rows - 2, (tiling.rows + 1) / 2}) {
    if (rows >= 1 && rows <= std::min<int64_t>(most, tallest)) {
      vary({.rows = rows});
    }
  }
  vary_block(tiling.block * 3 / 2);
  vary_block(tiling.block * 2 / 3);
  return list;
}

}  // namespace kiln::plan

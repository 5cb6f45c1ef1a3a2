#include "passes/fold_padding.h"

#include <algorithm>

#include "passes/match.h"

namespace kiln {
namespace {

/// A tensor before it was padded, and the window that reads it to the same effect.
struct Unpadded {
  Value x;
  Window window;
};

/// Takes spatial padding that holds only `zero` off the input of a window. Unit axes may have come
/// or gone since, as where a 1-D convolution is spelled in 2-D.
std::optional<Unpadded> unpad(const Rewriter& rewriter, Value input, Window window, double zero) {
  Value padded = stored_value(input);
  if (padded.node->is<op::Reshape>()) {
    padded = stored_value(padded.node->inputs[0]);
  }
  const auto* pad = padded.node->as<op::Pad>();
  if (pad == nullptr || pad->mode != PadMode::Constant ||
      uniform_value(padded.node->inputs[1]) != zero ||
      long_axis_count(padded.shape()) != long_axis_count(input.shape())) {
    return std::nullopt;
  }
  const Value x = padded.node->inputs[0];
  Shape shape = input.shape();
  int axis = -1;
  for (int from = 0; from < padded.rank(); ++from) {
    const bool is_padded = pad->before[from] != 0 || pad->after[from] != 0;
    if (padded.dim(from) == 1 && !is_padded) {
      continue;
    }
    do {
      ++axis;
    } while (axis < input.rank() && input.dim(axis) == 1);
    if (axis == input.rank() || input.dim(axis) != padded.dim(from) ||
        (is_padded && (axis == 0 || axis == input.rank() - 1))) {
      return std::nullopt;
    }
    if (is_padded) {
      shape[axis] = x.dim(from);
      window[axis - 1].before = window[axis - 1].before + pad->before[from];
      window[axis - 1].after = window[axis - 1].after + pad->after[from];
    }
  }
  return Unpadded{rewriter.reshape(x, std::move(shape)), std::move(window)};
}

Value fold_into_conv(const Rewriter& rewriter, const Node& node, const op::Conv& conv) {
  if (is_float(node.inputs[0].dtype()) && rewriter.use_count(node.inputs[0]) > 1) {
    return {};
  }
  const auto& quantization = node.inputs[0].type().quantization;
  const bool is_quantized = node.types[0].dtype != node.inputs[0].dtype();
  const double zero = is_quantized ? static_cast<double>(quantization->zero_points.at(0)) : 0;
  const std::optional<Unpadded> unpadded = unpad(rewriter, node.inputs[0], conv.window, zero);
  if (!unpadded) {
    return {};
  }
  Builder& b = rewriter.builder();
  const Value x = b.with_quantization(unpadded->x, quantization);
  return b.append(op::Conv{unpadded->window, conv.groups}, {x, node.inputs[1]})[0];
}

bool is_rectified(Value x) {
  const Values* operands = operands_of(x, BinaryKind::Max);
  return operands != nullptr &&
         std::ranges::any_of(*operands, [](Value bound) { return uniform_value(bound) >= 0.0; });
}

/// Zeros change no maximum of values that are not negative, as long as each window has one.
Value fold_into_max_pool(const Rewriter& rewriter, const Node& node, const op::Pool& pool) {
  const std::optional<Unpadded> unpadded = unpad(rewriter, node.inputs[0], pool.window, 0);
  const auto reaches_input = [](const WindowAxis& axis) {
    return axis.dilation == 1 && provably_at_most(max(axis.before, axis.after), axis.size - 1);
  };
  if (pool.combiner != Combiner::Max || !unpadded || !is_rectified(unpadded->x) ||
      unpadded->x.type().size().bounds().lower < 1 ||
      !std::ranges::all_of(unpadded->window, reaches_input)) {
    return {};
  }
  return rewriter.builder().pool(Combiner::Max, unpadded->x, unpadded->window);
}

}  // namespace

bool fold_padding(Graph& graph) {
  return rewrite_values(graph, [](Rewriter& rewriter, const Node& node) {
    if (const auto* conv = node.as<op::Conv>()) {
      return fold_into_conv(rewriter, node, *conv);
    }
    const auto* pool = node.as<op::Pool>();
    return pool != nullptr ? fold_into_max_pool(rewriter, node, *pool) : Value{};
  });
}

}  // namespace kiln

#include "passes/convolve_before_spreading.h"

#include <algorithm>

#include "passes/rewriter.h"

namespace kiln {
namespace {

bool is_spread(Value value) {
  const Node& node = *value.node;
  return (node.is<op::Broadcast>() || node.is<op::Resize>()) &&
         node.inputs[0].shape() == Shape{value.dim(0), 1, 1, value.dim(3)};
}

Value pixel_of(Builder& b, const Node& node) {
  if (const auto* resize = node.as<op::Resize>()) {
    // Interpolating turns an infinity into NaN, so the resizing stays.
    op::Resize single = *resize;
    single.height = single.width = 1;
    return b.resize(node.inputs[0], single);
  }
  return node.inputs[0];
}

Value convolve(Rewriter& rewriter, const Node& node) {
  const auto* conv = node.as<op::Conv>();
  if (conv == nullptr || conv->groups != 1 || conv->window != Window(2) ||
      node.inputs[0].dtype() != DType::Float32 || node.inputs[1].constant() == nullptr) {
    return {};
  }
  const Node& joining = *node.inputs[0].node;
  if (!joining.is<op::Concat>() || joining.as<op::Concat>()->axis != 3 ||
      rewriter.use_count(node.inputs[0]) != 1 || std::ranges::none_of(joining.inputs, is_spread) ||
      std::ranges::all_of(joining.inputs, is_spread)) {
    return {};
  }
  Builder& b = rewriter.builder();
  Values images;
  Values image_weights;
  Value sum;
  Dim channel = 0;
  for (const Value part : joining.inputs) {
    const Value weights = b.slice_axis(node.inputs[1], 2, channel, part.dim(3));
    if (is_spread(part)) {
      const Value product = b.conv(pixel_of(b, *part.node), weights, conv->window);
      sum = sum ? b.add(sum, product) : product;
    } else {
      images.push_back(part);
      image_weights.push_back(weights);
    }
    channel = channel + part.dim(3);
  }
  return b.add(b.conv(b.concat(images, 3), b.concat(image_weights, 2), conv->window), sum);
}

}  // namespace

bool convolve_before_spreading(Graph& graph) {
  return rewrite_values(graph, &convolve);
}

}  // namespace kiln

#include "tools/quantize/network/layer.h"

namespace kiln::quantizer {

Layer::Layer(const Network& network, const Step& step)
    : weights(network.values(step.inputs[1])),
      bias(network.values(step.inputs[2])),
      is_depthwise(step.code() == Builtin::DEPTHWISE_CONV_2D),
      outputs(std::ssize(bias)),
      group_channels(is_depthwise ? 1 : network.channels(step.inputs[1])) {
  if (const Shape& filter = network.tensor(step.inputs[1]).shape; filter.size() == 4) {
    height = filter[1].value();
    width = filter[2].value();
    groups = std::max<int64_t>(network.channels(step.inputs[0]) / group_channels, 1);
  }
}

int64_t work_of(const Network& network, const Step& step) {
  // What writing an element and reading it again takes, beside a multiplication.
  constexpr int64_t kWorkOfElement = 8;
  int64_t depth = step.role() == Role::Layer ? Layer(network, step).depth() : 0;
  depth = step.code() == Builtin::BATCH_MATMUL ? network.channels(step.inputs[0]) : depth;
  return step.outputs.empty() ? 0 : network.size(step.outputs[0]) * (depth + kWorkOfElement);
}

}  // namespace kiln::quantizer

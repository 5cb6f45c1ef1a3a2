#include "tools/quantize/calibrate/equalize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "tools/quantize/network/disjoint_sets.h"
#include "tools/quantize/network/layer.h"

namespace kiln::quantizer {
namespace {

/// Channels that must be magnified alike are a set. Those in the set of number 0 cannot be.
class Equalizer {
 public:
  Equalizer(Network& network, const Groups& groups, std::vector<Extremes>& extremes, bool may_clip)
      : network_(network),
        groups_(groups),
        extremes_(extremes),
        may_clip_(may_clip),
        starts_(number_channels()),
        sets_(starts_.back()) {
    for (const Step& step : network.steps()) {
      if (step.role() == Role::Layer) {
        ++uses_of_weights_[network.tensor(step.inputs[1]).constant];
      }
    }
  }

  void run() {
    for (int tensor = 0; tensor < network_.tensor_count(); ++tensor) {
      const int group = groups_.of_tensor[tensor];
      if (network_.writer(tensor) < 0 || network_.is_output(tensor) || group < 0 ||
          groups_.all[group].trained || !extremes_[tensor].is_known()) {
        pin(tensor);
      }
    }
    for (const Step& step : network_.steps()) {
      if (!link(step)) {
        std::ranges::for_each(step.inputs, [&](int tensor) { pin(tensor); });
        std::ranges::for_each(step.outputs, [&](int tensor) { pin(tensor); });
      }
    }
    choose_factors();
    apply_factors();
  }

 private:
  std::vector<int64_t> number_channels() const {
    std::vector<int64_t> starts{1};
    for (int tensor = 0; tensor < network_.tensor_count(); ++tensor) {
      starts.push_back(starts.back() +
                       (groups_.of_tensor[tensor] < 0 ? 0 : network_.channels(tensor)));
    }
    return starts;
  }

  int64_t count(int tensor) const { return starts_[tensor + 1] - starts_[tensor]; }
  int64_t set_of(int tensor, int64_t channel) { return sets_.find(starts_[tensor] + channel); }

  void pin(int tensor) {
    for (int64_t channel = 0; channel < count(tensor); ++channel) {
      sets_.join(0, starts_[tensor] + channel);
    }
  }

  /// Joins the channels of `from` to those of `to` from `first` on.
  bool join(int from, int to, int64_t first = 0) {
    for (int64_t channel = 0; channel < count(from); ++channel) {
      sets_.join(starts_[from] + channel, starts_[to] + first + channel);
    }
    return true;
  }

  bool join_alike(int from, int to) {
    return count(from) == count(to) && count(to) > 1 && join(from, to);
  }

  std::vector<int32_t> integers(int tensor) const {
    if (!network_.is_constant(tensor)) {
      return {};
    }
    std::vector<int32_t> values(network_.size(tensor));
    std::memcpy(values.data(), network_.values(tensor).data(), values.size() * sizeof(int32_t));
    return values;
  }

  /// Whether the step can take magnified channels. If so, it joins those that belong together.
  bool link(const Step& step) {
    if (step.outputs.size() != 1 || step.inputs.empty() ||
        step.options.activation == emit_tflite::Activation::ReluN1To1 ||
        (step.options.activation == emit_tflite::Activation::Relu6 && !may_clip_)) {
      return false;
    }
    const int x = step.inputs[0];
    const int result = step.outputs[0];
    const int32_t last_axis = static_cast<int32_t>(network_.tensor(x).shape.size()) - 1;
    switch (step.code()) {
      case Builtin::ADD:
      case Builtin::SUB:
        return join_alike(x, result) && join_alike(step.inputs[1], result);
      case Builtin::MUL: {
        // The other operand is a gate or a scale.
        const int side = network_.size(step.inputs[1]) > network_.size(x) || count(x) == 0 ? 1 : 0;
        pin(step.inputs[1 - side]);
        return join_alike(step.inputs[side], result);
      }
      case Builtin::CONCATENATION:
        return link_parts(step, step.options.axis == last_axis);
      case Builtin::PAD: {
        const std::vector<int32_t> amounts = integers(step.inputs[1]);
        return !amounts.empty() && count(x) > 1 && join(x, result, amounts.end()[-2]);
      }
      case Builtin::MEAN:
        return std::ranges::count(integers(step.inputs[1]), last_axis) == 0 &&
               join_alike(x, result);
      case Builtin::TRANSPOSE:
        return integers(step.inputs[1]).back() == last_axis && join_alike(x, result);
      case Builtin::RESHAPE:
      case Builtin::SLICE:
      case Builtin::STRIDED_SLICE:
      case Builtin::MIRROR_PAD:
        return join_alike(x, result);
      case Builtin::SHAPE:
        return true;
      default:
        if (step.role() == Role::Layer) {
          const Layer layer(network_, step);
          return uses_of_weights_[network_.tensor(step.inputs[1]).constant] == 1 &&
                 count(x) == layer.groups * layer.group_channels && count(result) == layer.outputs;
        }
        return (step.traits.flags & OpTraits::KeepsChannels) != 0 && join_alike(x, result);
    }
  }

  bool link_parts(const Step& concatenation, bool is_along_channels) {
    const int result = concatenation.outputs[0];
    int64_t first = 0;
    for (const int part : concatenation.inputs) {
      if (count(part) == 0 || count(result) == 1) {
        return false;
      }
      join(part, result, first);
      first += is_along_channels ? count(part) : 0;
    }
    return true;
  }

  /// A channel may grow until it nearly fills the range of each tensor that it lies in.
  void choose_factors() {
    constexpr double kRoomToSpare = 1.3;
    constexpr double kMostFactor = 256;
    std::vector<double> limits(starts_.back(), INFINITY);
    for (int tensor = 0; tensor < network_.tensor_count(); ++tensor) {
      const Extremes& seen = extremes_[tensor];
      const Range range = seen.range();
      for (int64_t channel = 0; channel < count(tensor) && seen.is_known(); ++channel) {
        double& limit = limits[set_of(tensor, channel)];
        for (const auto& [own, all] : {std::pair{seen.lowest[channel], range.lowest},
                                       {seen.highest[channel], range.highest}}) {
          limit = own == 0 ? limit : std::min(limit, all / (own * kRoomToSpare));
        }
      }
    }
    // A dense layer's weights for a magnified channel get coarser, so the two share the gain.
    std::vector<bool> meets_dense_layer(limits.size());
    for (const Step& step : network_.steps()) {
      const bool is_dense = step.role() == Role::Layer && step.code() != Builtin::DEPTHWISE_CONV_2D;
      for (int64_t channel = 0; is_dense && channel < count(step.inputs[0]); ++channel) {
        meets_dense_layer[set_of(step.inputs[0], channel)] = true;
      }
    }
    factors_.resize(limits.size(), 1);
    for (size_t set = 1; set < limits.size(); ++set) {
      // Nothing is known of a channel that has only been zero.
      const double limit = std::isinf(limits[set]) ? 1 : std::clamp(limits[set], 1.0, kMostFactor);
      factors_[set] = static_cast<float>(meets_dense_layer[set] ? std::sqrt(limit) : limit);
    }
  }

  std::vector<float> factors_of(int tensor) {
    std::vector<float> factors(network_.channels(tensor), 1);
    for (int64_t channel = 0; channel < count(tensor); ++channel) {
      factors[channel] = factors_[set_of(tensor, channel)];
    }
    return factors;
  }

  void apply_factors() {
    const auto is_one = [](float factor) { return factor == 1; };
    for (const Step& step : network_.steps()) {
      if (step.role() != Role::Layer) {
        continue;
      }
      const std::vector<float> before = factors_of(step.inputs[0]);
      const std::vector<float> after = factors_of(step.outputs[0]);
      if (std::ranges::all_of(before, is_one) && std::ranges::all_of(after, is_one)) {
        continue;
      }
      const Layer layer(network_, step);
      std::vector<float> weights(layer.weights.begin(), layer.weights.end());
      std::vector<float> bias(layer.bias.begin(), layer.bias.end());
      for (int64_t output = 0; output < layer.outputs; ++output) {
        bias[output] *= after[output];
        for (int64_t place = 0; place < layer.depth(); ++place) {
          weights[layer.index(output, place)] *=
              after[output] / before[layer.channel(output, place)];
        }
      }
      network_.set_values(step.inputs[1], weights);
      network_.set_values(step.inputs[2], bias);
    }
    for (int tensor = 0; tensor < network_.tensor_count(); ++tensor) {
      Extremes& seen = extremes_[tensor];
      for (int64_t channel = 0; channel < count(tensor) && seen.is_known(); ++channel) {
        seen.lowest[channel] *= factors_[set_of(tensor, channel)];
        seen.highest[channel] *= factors_[set_of(tensor, channel)];
      }
    }
  }

  Network& network_;
  const Groups& groups_;
  std::vector<Extremes>& extremes_;
  bool may_clip_;
  /// The number of each tensor's first channel, and then that of all.
  std::vector<int64_t> starts_;
  DisjointSets sets_;
  std::map<int, int> uses_of_weights_;
  /// By set.
  std::vector<float> factors_;
};

}  // namespace

void equalize(Network& network, const Groups& groups, std::vector<Extremes>& extremes,
              Equalizing way) {
  if (way != Equalizing::None) {
    Equalizer(network, groups, extremes, way == Equalizing::Clipping).run();
  }
}

}  // namespace kiln::quantizer

#include "tools/quantize/write/recipe.h"

#include <algorithm>

#include "tools/quantize/calibrate/extremes.h"

namespace kiln::quantizer {

bool has_integer_activations(Scheme scheme) {
  return scheme == Scheme::Int8 || scheme == Scheme::Int16x8;
}

Recipe Ingredients::recipe_for(Scheme scheme, bool has_integer_ports) const {
  const Width usual = scheme == Scheme::Int8 ? Width::Int8 : Width::Int16;
  Recipe recipe{.ports = has_integer_ports ? usual : Width::Float,
                .tables = scheme == Scheme::Float16 ? Storage::Float16 : Storage::Int8};
  for (size_t number = 0; number < groups.all.size(); ++number) {
    const Group& group = groups.all[number];
    const bool is_known =
        has_integer_activations(scheme) && (calibration.spreads[number] || group.trained);
    const Width width = group.is_recurrent && !group.trained ? Width::Int16 : usual;
    recipe.groups.push_back(is_known && (!group.is_delicate || group.trained) ? width
                                                                              : Width::Float);
  }
  for (const Step& step : network.steps()) {
    const bool is_layer = step.role() == Role::Layer;
    recipe.weights.push_back(is_layer ? storage_for(step, scheme) : Storage::Float32);
    // A depthwise layer would spend longer on rounding than on multiplying.
    recipe.rounds_input.push_back(is_layer && !has_integer_activations(scheme) &&
                                  Layer(network, step).groups == 1);
  }
  return recipe;
}

Storage Ingredients::storage_for(const Step& layer, Scheme scheme) const {
  // Fewer weights save less than their scales and the op that widens them take.
  constexpr int64_t kLeastForBytes = 1024;
  constexpr int64_t kLeastForHalves = 128;
  const int64_t count = network.size(layer.inputs[1]);
  const Group& result = groups.all[groups.of_tensor[layer.outputs[0]]];
  const bool is_delicate = result.is_delicate && !result.trained;
  if (scheme == Scheme::Float16 || is_delicate ||
      (!has_integer_activations(scheme) && count < kLeastForBytes)) {
    return count >= kLeastForHalves ? Storage::Float16 : Storage::Float32;
  }
  const bool has_blocks = layer.code() == Builtin::FULLY_CONNECTED &&
                          network.channels(layer.inputs[1]) % emit_tflite::kBlockSize == 0;
  return scheme == Scheme::Int4 && has_blocks ? Storage::Int4 : Storage::Int8;
}

Widths Ingredients::widths_of(const Recipe& recipe) const {
  Widths widths{.groups = recipe.groups};
  for (size_t place = 0; place < network.steps().size(); ++place) {
    const Step& step = network.steps()[place];
    Width width = Width::Int8;
    for (const std::vector<int>* tensors : {&step.data, &step.outputs}) {
      for (const int tensor : *tensors) {
        width = groups.of_tensor[tensor] < 0
                    ? width
                    : std::max(width, recipe.groups[groups.of_tensor[tensor]]);
      }
    }
    const bool has_bytes = step.role() != Role::Layer || recipe.weights[place] == Storage::Int8;
    widths.steps.push_back(
        width != Width::Float && has_bytes && has_kernel(step, width) ? width : Width::Float);
  }
  for (size_t number = 0; number < groups.all.size(); ++number) {
    Width needed = Width::Float;
    for (const int place : groups.all[number].neighbours) {
      needed = std::min(needed, widths.steps[place]);
    }
    // What is only moved on, as from a concatenation to an output, stays as it came.
    const Group& group = groups.all[number];
    const auto is_rounded = [&](int source) {
      return groups.of_tensor[source] >= 0 &&
             widths.groups[groups.of_tensor[source]] != Width::Float;
    };
    needed = group.neighbours.empty() && std::ranges::any_of(group.sources, is_rounded)
                 ? Width::Int8
                 : needed;
    widths.groups[number] = group.trained ? Width::Int8 : std::max(widths.groups[number], needed);
  }
  return widths;
}

bool Ingredients::has_kernel(const Step& step, Width width) const {
  if (step.role() == Role::Float || step.role() == Role::Move ||
      (width == Width::Int16 && (step.traits.flags & OpTraits::OnlyBytes) != 0)) {
    return false;
  }
  const auto is_infinite = [&](int tensor) {
    return network.is_constant(tensor) &&
           !std::ranges::all_of(network.values(tensor), [](float x) { return std::isfinite(x); });
  };
  if (std::ranges::any_of(step.data, is_infinite)) {
    return false;
  }
  // Kernels overflow or refuse where the result has far finer steps than what it is made from.
  const auto scale_of = [&](int tensor) { return operand_encoding(step, tensor, width).scale; };
  double step_size = scale_of(step.data[0]);
  if (step.role() == Role::Layer) {
    step_size *= std::ranges::max(rounded(step, Storage::Int8).scales);
  } else if (step.code() == Builtin::ADD || step.code() == Builtin::SUB) {
    step_size = std::max<double>(step_size, scale_of(step.data[1]));
  } else if (step.data.size() > 1) {
    step_size *= scale_of(step.data[1]);
  }
  constexpr double kMostRatio = 128;
  return step.traits.result || step_size < kMostRatio * scale_of(step.outputs[0]);
}

Encoding Ingredients::encoding_of(int group, Width width) const {
  // Another bit costs 16 bits nothing, and leaves room for what the samples have not shown.
  constexpr float kRoom = 2;
  const Group& known = groups.all[group];
  if (width == Width::Float) {
    return {};
  }
  if (known.prescribed) {
    return Encoding::prescribed(*known.prescribed, width);
  }
  if (known.trained) {
    return Encoding::spanning(*known.trained, width);
  }
  const Spread& spread = calibration.spreads[group].value();
  return Encoding::spanning(width == Width::Int8
                                ? spread.best
                                : Range{kRoom * spread.whole.lowest, kRoom * spread.whole.highest},
                            width);
}

Encoding Ingredients::operand_encoding(const Step& step, int tensor, Width width) const {
  if (!network.is_constant(tensor)) {
    return encoding_of(groups.of_tensor[tensor], width);
  }
  Extremes extremes;
  extremes.add(network.values(tensor), 1);
  const Range range = extremes.range();
  if (step.code() != Builtin::BATCH_MATMUL || width != Width::Int8) {
    return Encoding::spanning(range, width);
  }
  // The fast products take weights with no zero point.
  return {width, Encoding::spanning(range, Width::Int16).scale * INT16_MAX / INT8_MAX};
}

const RoundedWeights& Ingredients::rounded(const Step& layer, Storage storage) const {
  const int weights = network.tensor(layer.inputs[1]).constant;
  if (const auto found = rounded_.find({weights, storage}); found != rounded_.end()) {
    return found->second;
  }
  // The steps of the sums must be coarse enough for 31 bits to hold the bias, with room to spare.
  constexpr float kLeastScale = 1e-18F;
  const Layer matrices(network, layer);
  std::vector<float> least_scales(matrices.outputs, kLeastScale);
  for (const Step& user : network.steps()) {
    if (user.role() != Role::Layer || network.tensor(user.inputs[1]).constant != weights) {
      continue;
    }
    const int group = groups.of_tensor[user.inputs[0]];
    if (group >= 0 && group < std::ssize(calibration.spreads) && calibration.spreads[group]) {
      const std::span<const float> bias = network.values(user.inputs[2]);
      for (size_t i = 0; i < bias.size(); ++i) {
        least_scales[i] = std::max(
            least_scales[i], std::abs(bias[i]) / encoding_of(group, Width::Int8).scale * 0x1p-22F);
      }
    }
  }
  const auto seen = calibration.moments.find(weights);
  const Moments* moments =
      seen != calibration.moments.end() && seen->second.count() > 0 ? &seen->second : nullptr;
  return rounded_[{weights, storage}] =
             round_weights(matrices, storage == Storage::Int4 ? 4 : 8, moments, least_scales);
}

bool Ingredients::fits_float16(int constant) const {
  // Below the least normal number, ever fewer bits are left.
  constexpr float kHighest = 65504;
  constexpr float kLeastPeak = 0x1p-12;
  Extremes extremes;
  extremes.add(network.values(constant), 1);
  const float peak = std::max(-extremes.range().lowest, extremes.range().highest);
  return peak <= kHighest && (peak >= kLeastPeak || peak == 0);
}

}  // namespace kiln::quantizer

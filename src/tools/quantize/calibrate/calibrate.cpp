#include "tools/quantize/calibrate/calibrate.h"

#include <algorithm>

#include "support/integers.h"
#include "tools/quantize/calibrate/histogram.h"
#include "tools/quantize/calibrate/observe.h"

namespace kiln::quantizer {
namespace {

/// A value that is clipped tells more than most, so its error counts this many times.
constexpr double kClipping = 4;
/// How many of each layer's windows the moments are taken from.
constexpr int64_t kWindows = 4096;

std::vector<Extremes> find_extremes(const Network& network, const Groups& groups,
                                    const SampleStore& samples, const Model& like) {
  std::vector<Extremes> extremes(network.tensor_count());
  std::vector<bool> is_source(extremes.size());
  for (const Group& group : groups.all) {
    for (const int source : group.sources) {
      is_source[source] = true;
    }
  }
  // What a loop carries or appends to is seen where it is computed.
  const auto is_watched = [&](int tensor) {
    const int writer = network.writer(tensor);
    return is_source[tensor] || (groups.of_tensor[tensor] >= 0 && writer >= 0 &&
                                 network.steps()[writer].code() != Builtin::DYNAMIC_UPDATE_SLICE);
  };
  observe(network, samples, like, [&](int subgraph, const std::vector<Array>& values) {
    for (int tensor = network.number(subgraph, 0); tensor < network.number(subgraph + 1, 0);
         ++tensor) {
      if (!is_watched(tensor)) {
        continue;
      }
      const bool is_new = network.is_constant(tensor) && !extremes[tensor].is_known();
      const std::span<const float> seen =
          is_new ? network.values(tensor) : values[tensor].values<float>();
      extremes[tensor].add(seen, network.channels(tensor));
      const auto is_softmax = [&](int reader) {
        return network.steps()[reader].code() == Builtin::SOFTMAX;
      };
      if (!is_new && !seen.empty() && std::ranges::any_of(network.readers(tensor), is_softmax)) {
        extremes[tensor].add_peaks(seen, values[tensor].shape().back());
      }
    }
  });
  return extremes;
}

/// Beyond this range, the value of `tensor` makes no difference to the step.
Range telling_range(const Network& network, const Step& reader, int tensor, const Extremes& seen) {
  if (reader.code() == Builtin::SOFTMAX) {
    constexpr float kNegligible = 12;
    return {seen.is_known() ? seen.least_peak - kNegligible : -INFINITY};
  }
  const auto is_gate = [&](int operand) {
    const int writer = network.writer(operand);
    return writer >= 0 && network.steps()[writer].code() == Builtin::LOGISTIC &&
           network.steps()[writer].inputs[0] == tensor;
  };
  if (reader.code() == Builtin::MUL && std::ranges::any_of(reader.inputs, is_gate)) {
    return {traits_of(Builtin::LOGISTIC).telling.lowest};
  }
  return reader.traits.telling;
}

Range telling_range(const Network& network, const Groups& groups, int number,
                    const std::vector<Extremes>& extremes) {
  Range range{0, 0};
  for (const int tensor : groups.all[number].members) {
    if (network.is_output(tensor)) {
      return {};
    }
    for (const int place : network.readers(tensor)) {
      const Step& reader = network.steps()[place];
      const bool stays =
          reader.role() == Role::Move && (reader.traits.flags & OpTraits::Rounds) == 0 &&
          reader.outputs.size() == 1 && groups.of_tensor[reader.outputs[0]] == number;
      if (!stays && reader.code() != Builtin::SHAPE) {
        const Range own = telling_range(network, reader, tensor, extremes[tensor]);
        range = {std::min(range.lowest, own.lowest), std::max(range.highest, own.highest)};
      }
    }
  }
  return range;
}

/// None unless all that is computed for the group has been seen, and is finite.
std::optional<Range> whole_range(const Network& network, const Group& group,
                                 const std::vector<Extremes>& extremes) {
  Range range{0, 0};
  for (const int source : group.sources) {
    const Extremes& seen = extremes[source];
    // A constant such as the padding of a pool saturates.
    if (!seen.is_known() || (!seen.is_finite && !network.is_constant(source))) {
      return std::nullopt;
    }
    range = {std::min(range.lowest, seen.range().lowest),
             std::max(range.highest, seen.range().highest)};
  }
  return std::isfinite(range.highest - range.lowest) && !group.sources.empty()
             ? std::optional(range)
             : std::nullopt;
}

}  // namespace

Calibration calibrate(Network& network, const Groups& groups, const SampleStore& samples,
                      const Model& like, Equalizing equalizing) {
  std::vector<Extremes> extremes = find_extremes(network, groups, samples, like);
  equalize(network, groups, extremes, equalizing);

  Calibration calibration;
  std::vector<Histogram> histograms(groups.all.size());
  std::vector<std::vector<int>> receivers(network.tensor_count());
  for (int number = 0; number < std::ssize(groups.all); ++number) {
    const std::optional<Range> whole = whole_range(network, groups.all[number], extremes);
    calibration.spreads.push_back(whole ? std::optional(Spread{*whole}) : std::nullopt);
    if (!whole) {
      continue;
    }
    const Range telling = telling_range(network, groups, number, extremes);
    histograms[number] = Histogram(
        {std::max(whole->lowest, telling.lowest), std::min(whole->highest, telling.highest)});
    for (const int source : groups.all[number].sources) {
      receivers[source].push_back(number);
      histograms[number].add(network.is_constant(source) ? network.values(source)
                                                         : std::span<const float>());
    }
  }

  const int64_t windows = ceil_div(kWindows, std::ssize(samples.for_calibrating()));
  observe(network, samples, like, [&](int subgraph, const std::vector<Array>& values) {
    for (int tensor = network.number(subgraph, 0); tensor < network.number(subgraph + 1, 0);
         ++tensor) {
      for (const int number : receivers[tensor]) {
        histograms[number].add(values[tensor].values<float>());
      }
    }
    for (const Step& step : network.steps()) {
      if (step.subgraph == subgraph && step.role() == Role::Layer &&
          groups.of_tensor[step.inputs[0]] >= 0 &&
          calibration.spreads[groups.of_tensor[step.inputs[0]]]) {
        const Layer layer(network, step);
        const int weights = network.tensor(step.inputs[1]).constant;
        calibration.moments.try_emplace(weights, layer, windows)
            .first->second.add(layer, step, values[step.inputs[0]], values[step.outputs[0]]);
      }
    }
  });

  for (size_t number = 0; number < groups.all.size(); ++number) {
    if (std::optional<Spread>& spread = calibration.spreads[number]) {
      const Group& group = groups.all[number];
      spread->best = group.prescribed.value_or(
          group.trained.value_or(histograms[number].best_range(kClipping)));
      spread->noise = histograms[number].mean_square(spread->best, 1);
    }
  }
  return calibration;
}

}  // namespace kiln::quantizer

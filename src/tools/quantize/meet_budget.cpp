#include "tools/quantize/meet_budget.h"

#include <algorithm>
#include <functional>

#include "support/error.h"
#include "tools/quantize/sensitivity.h"

namespace kiln::quantizer {
namespace {

using Change = std::function<void(Recipe&)>;
using Changes = std::vector<Change>;

Recipe with(Recipe recipe, const Changes& changes, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    changes[i](recipe);
  }
  return recipe;
}

Changes sorted_by_worth(std::vector<std::pair<double, Change>> weighed) {
  std::ranges::stable_sort(weighed, std::greater(), &std::pair<double, Change>::first);
  Changes changes;
  for (auto& [worth, change] : weighed) {
    changes.push_back(std::move(change));
  }
  return changes;
}

/// A wide group slows the steps around it, so those beside it then come cheaper.
Changes order_groups(const Ingredients& known, const std::vector<double>& errors,
                     const Recipe& start, Width wide) {
  const Widths widths = known.widths_of(start);
  std::vector<int64_t> costs;
  costs.reserve(widths.steps.size());
  for (size_t place = 0; place < widths.steps.size(); ++place) {
    costs.push_back(
        widths.steps[place] < wide ? work_of(known.network, known.network.steps()[place]) : 0);
  }
  std::vector<size_t> left;
  for (size_t group = 0; group < errors.size(); ++group) {
    if (start.groups[group] < wide) {
      left.push_back(group);
    }
  }
  const auto worth = [&](size_t group) {
    double cost = 1;
    for (const int place : known.groups.all[group].neighbours) {
      cost += static_cast<double>(costs[place]);
    }
    // Another 8 bits leave a 65,536th of the squared error.
    return errors[group] * (start.groups[group] == Width::Int8 ? 1 : 0x1p-16) / cost;
  };
  Changes changes;
  while (!left.empty()) {
    const size_t best = std::ranges::max(left, {}, worth);
    std::erase(left, best);
    for (const int place : known.groups.all[best].neighbours) {
      costs[place] = 0;
    }
    changes.emplace_back([best, wide](Recipe& recipe) { recipe.groups[best] = wide; });
  }
  return changes;
}

/// The layers that round their own inputs, by the harm that rounding those would do with one scale.
Changes order_inputs(const Ingredients& known, const std::vector<double>& errors,
                     const Recipe& start) {
  std::vector<std::pair<double, Change>> weighed;
  for (size_t place = 0; place < start.rounds_input.size(); ++place) {
    const Step& step = known.network.steps()[place];
    if (start.rounds_input[place] && known.groups.of_tensor[step.inputs[0]] >= 0) {
      weighed.emplace_back(errors[known.groups.of_tensor[step.inputs[0]]] /
                               static_cast<double>(work_of(known.network, step) + 1),
                           [place](Recipe& recipe) { recipe.rounds_input[place] = false; });
    }
  }
  return sorted_by_worth(std::move(weighed));
}

Changes order_weights(const Ingredients& known, const std::vector<double>& errors,
                      const Recipe& start) {
  std::vector<std::pair<double, Change>> weighed;
  for (size_t place = 0; place < start.weights.size(); ++place) {
    const Step& step = known.network.steps()[place];
    for (const auto& [from, to] :
         {std::pair{Storage::Int4, Storage::Int8}, {Storage::Int8, Storage::Float16}}) {
      if (start.weights[place] <= from) {
        const double added_bytes = static_cast<double>(known.network.size(step.inputs[1])) *
                                   (from == Storage::Int4 ? 0.5 : 1);
        weighed.emplace_back(estimate_weights(known, errors, step, from) / added_bytes,
                             [place, to](Recipe& recipe) {
                               recipe.weights[place] = std::max(recipe.weights[place], to);
                             });
      }
    }
  }
  Changes changes = sorted_by_worth(std::move(weighed));
  changes.emplace_back([](Recipe& recipe) { recipe.tables = Storage::Float16; });
  return changes;
}

/// The fewest of the changes with which `suffices` holds, given that it does with all of them.
size_t fewest(size_t least, size_t most, FunctionRef<bool(size_t)> suffices) {
  while (least < most) {
    const size_t middle = (least + most) / 2;
    if (suffices(middle)) {
      most = middle;
    } else {
      least = middle + 1;
    }
  }
  return most;
}

[[noreturn]] void refuse(double budget, double least) {
  if (!std::isfinite(least)) {
    fail("no quantised file has an error within {:g}%: an output's shape or its zeros would change",
         100 * budget);
  }
  // Two digits, rounded up.
  const double unit = std::pow(10, std::floor(std::log10(100 * least)) - 1);
  const double reachable = std::ceil(100 * least / unit) * unit;
  fail(
      "no quantised file has an error within {:g}%; the least that can be met is {:.2g}%\n"
      "hint: allow that, with --max-error {:.2g}%",
      100 * budget, reachable, reachable);
}

}  // namespace

Recipe meet_budget(const Ingredients& ingredients, const std::vector<double>& group_errors,
                   Recipe start, Width wide, double budget,
                   FunctionRef<double(const Recipe&)> measure) {
  // A large dense layer between floats keeps most of its speed by rounding each row as it comes.
  constexpr int64_t kLargeLayer = 1 << 14;
  for (size_t place = 0; place < start.rounds_input.size() && wide == Width::Float; ++place) {
    const Step& step = ingredients.network.steps()[place];
    if (step.code() == Builtin::FULLY_CONNECTED && step.role() == Role::Layer &&
        ingredients.network.size(step.inputs[1]) >= kLargeLayer) {
      start.rounds_input[place] = true;
    }
  }
  Changes slower = order_groups(ingredients, group_errors, start, wide);
  std::ranges::move(order_inputs(ingredients, group_errors, start), std::back_inserter(slower));
  const Changes larger =
      wide == Width::Float ? order_weights(ingredients, group_errors, start) : Changes();
  const Recipe slowest = with(start, slower, slower.size());

  // The weights must leave the activations some of the budget.
  constexpr double kShareOfWeights = 0.85;
  size_t widened = 0;
  if (const double error = measure(slowest);
      error > (larger.empty() ? 1 : kShareOfWeights) * budget) {
    const double least = larger.empty() ? error : measure(with(slowest, larger, larger.size()));
    if (std::min(error, least) > budget) {
      refuse(budget, std::min(error, least));
    }
    const double goal = least <= kShareOfWeights * budget ? kShareOfWeights * budget : budget;
    widened = error <= goal ? 0 : fewest(1, larger.size(), [&](size_t count) {
      return measure(with(slowest, larger, count)) <= goal;
    });
  }
  const Recipe base = with(start, larger, widened);
  return with(base, slower,
              fewest(widened == 0 ? std::min<size_t>(1, slower.size()) : 0, slower.size(),
                     [&](size_t count) { return measure(with(base, slower, count)) <= budget; }));
}

}  // namespace kiln::quantizer

#include "model/input_order.h"

#include <algorithm>
#include <optional>
#include <set>

#include "model/tensors.h"
#include "support/error.h"

namespace kiln {
namespace {

using Positions = std::vector<size_t>;

/// The position of each input that `names` has, if it has them all.
std::optional<Positions> positions_of(const ModelInfo& info,
                                      const std::vector<std::string>& names) {
  Positions positions;
  std::set<size_t> seen;
  for (const std::string& name : names) {
    if (const std::optional<size_t> position = info.find_input(name);
        position && seen.insert(*position).second) {
      positions.push_back(*position);
    }
  }
  return positions.size() == info.inputs.size() ? std::optional(positions) : std::nullopt;
}

std::string list_names(const ModelInfo& info, const Positions& positions) {
  std::string text;
  for (const size_t position : positions) {
    text += (text.empty() ? "" : ", ") + info.inputs[position].name;
  }
  return text;
}

std::string describe_conflict(const ModelInfo& info, Positions stated, std::string_view subject) {
  if (std::ranges::is_sorted(stated)) {
    return {};
  }
  const std::string theirs = list_names(info, stated);
  std::ranges::sort(stated);
  return fmt::format("the inputs cannot go by position: {} ({}), but a call would take ({})",
                     subject, theirs, list_names(info, stated));
}

std::string describe_twins(const std::vector<TensorInfo>& inputs) {
  for (auto second = inputs.begin(); second != inputs.end(); ++second) {
    const auto first = std::find_if(inputs.begin(), second, [&](const TensorInfo& input) {
      return take_the_same_array(input, *second);
    });
    if (first != second) {
      return fmt::format(
          "the inputs cannot go by position: the file records no order, and '{}' and '{}' could be "
          "swapped unnoticed",
          first->name, second->name);
    }
  }
  return {};
}

}  // namespace

InputOrder judge_order(const ModelInfo& info, const std::vector<std::string>& recorded,
                       const std::vector<std::string>& listed) {
  if (const std::optional<Positions> stated = positions_of(info, listed)) {
    return {true, describe_conflict(info, *stated, "the option `inputs` lists")};
  }
  if (const std::optional<Positions> stated = positions_of(info, recorded)) {
    return {true, describe_conflict(info, *stated, "the model was made to take")};
  }
  return {false, describe_twins(info.inputs)};
}

}  // namespace kiln

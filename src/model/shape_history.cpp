#include "model/shape_history.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

namespace kiln {

void ShapeHistory::note(const Cut& cut, const std::vector<Array>& inputs) {
  std::vector<int64_t> ranks;
  std::vector<int64_t> extents;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_followed = !cut.request.shapes.contains(cut.info.inputs[i].name);
    ranks.push_back(inputs[i].rank());
    for (const int64_t extent : inputs[i].shape()) {
      extents.push_back(is_followed ? extent : -1);
    }
  }
  if (ranks != ranks_) {
    ranks_ = std::move(ranks);
    first_extents_ = extents;
    groups_.assign(extents.size(), 0);
  }
  // Axes stay together if they were together, or both stood at one value, and are equal now.
  std::map<std::tuple<int64_t, int64_t, int64_t>, int64_t> numbers;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (groups_[axis] != 0 || extents[axis] != first_extents_[axis]) {
      const std::tuple past{groups_[axis], first_extents_[axis], extents[axis]};
      groups_[axis] = numbers.try_emplace(past, std::ssize(numbers) + 1).first->second;
    }
  }
}

bool ShapeHistory::has_varied() const {
  return std::ranges::any_of(groups_, [](int64_t group) { return group != 0; });
}

std::string ShapeHistory::save() const {
  return nlohmann::json(std::tuple{ranks_, first_extents_, groups_}).dump();
}

ShapeHistory ShapeHistory::restore(std::string_view saved) {
  const nlohmann::json lists = nlohmann::json::parse(saved);
  ShapeHistory history;
  lists.at(0).get_to(history.ranks_);
  lists.at(1).get_to(history.first_extents_);
  lists.at(2).get_to(history.groups_);
  return history;
}

}  // namespace kiln

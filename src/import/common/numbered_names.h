#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "support/numbers.h"

namespace kiln {

/// If every item's name is `stem` and a number, as TensorFlow names the elements of a list, puts
/// the items in the list's order and returns true.
template <typename Item, typename Name>
bool sort_by_number(std::vector<Item>& items, std::string_view stem, Name Item::* name) {
  const auto number_of = [&](const Item& item) {
    const std::string_view text = item.*name;
    return text.starts_with(stem) ? try_parse<unsigned>(text.substr(stem.size())) : std::nullopt;
  };
  if (!std::ranges::all_of(items, [&](const Item& item) { return number_of(item).has_value(); })) {
    return false;
  }
  std::ranges::stable_sort(items, {}, number_of);
  return true;
}

}  // namespace kiln

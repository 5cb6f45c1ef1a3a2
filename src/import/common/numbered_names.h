#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <string_view>
#include <vector>

#include "support/numbers.h"

namespace kiln {

/// TensorFlow names the elements of a list by a stem and a number. This sorts the items so named by
/// their numbers, within the places that they have, and says whether that was all of them.
template <typename Item, typename NameOf>
bool sort_by_number(std::vector<Item>& items, std::string_view stem, const NameOf& name_of) {
  const auto number = [&](const Item& item) {
    const std::string_view name = std::invoke(name_of, item);
    return name.starts_with(stem) ? try_parse<uint64_t>(name.substr(stem.size())) : std::nullopt;
  };
  const auto is_numbered = [&](const Item& item) { return number(item).has_value(); };
  std::vector<Item> numbered;
  std::ranges::copy_if(items, std::back_inserter(numbered), is_numbered);
  std::ranges::stable_sort(numbered, {}, number);
  auto next = numbered.begin();
  for (Item& item : items) {
    if (is_numbered(item)) {
      item = std::move(*next++);
    }
  }
  return numbered.size() == items.size();
}

}  // namespace kiln

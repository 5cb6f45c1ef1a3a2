#pragma once

#include "compose/flow/item.h"

namespace kiln::tflite {

/// A tensor of the file holds nothing yet, a Value, or a list that Flex ops have made.
inline bool is_set(const Item& item) {
  return !std::holds_alternative<Absent>(item);
}

/// For where values meet that the file may quantise differently: it says afresh what each stands
/// for.
inline Items without_quantization(Builder& b, Items items) {
  for (Item& item : items) {
    if (auto* value = std::get_if<Value>(&item)) {
      *value = b.with_quantization(*value, nullptr);
    }
  }
  return items;
}

}  // namespace kiln::tflite

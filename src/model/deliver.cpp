#include "model/deliver.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "model/cut.h"
#include "support/error.h"

namespace kiln {
namespace {

[[noreturn]] void refuse(const TensorInfo& output, const std::string& type, const Array& array) {
  fail("the output '{}' is {}, but the array for it is {}", output.name, type, array.type_string());
}

bool may_hold(const Array& array, const TensorInfo& output) {
  const auto agrees = [](int64_t extent, int64_t wanted) { return wanted < 0 || extent == wanted; };
  return output.dtype.value_or(array.dtype()) == array.dtype() &&
         (!output.shape || std::ranges::equal(array.shape(), *output.shape, agrees));
}

}  // namespace

Destinations find_destinations(const std::vector<TensorInfo>& outputs, const NamedArrays& arrays) {
  Destinations destinations(arrays.empty() ? 0 : outputs.size());
  for (auto given = arrays.begin(); given != arrays.end(); ++given) {
    const auto output = std::ranges::find(outputs, given->name, &TensorInfo::name);
    if (output == outputs.end()) {
      fail("there is an array for '{}', but the outputs are {}", given->name,
           fmt::format("'{}'", fmt::join(names_of(outputs), "', '")));
    }
    if (given->array.dtype() == DType::String) {
      fail("the array for '{}' holds strings, which cannot be written in place", given->name);
    }
    if (!may_hold(given->array, *output)) {
      refuse(*output, output->type_string(), given->array);
    }
    for (auto earlier = arrays.begin(); earlier != given; ++earlier) {
      if (overlap(earlier->array, given->array) || earlier->name == given->name) {
        fail("the arrays for the outputs '{}' and '{}' overlap", earlier->name, given->name);
      }
    }
    destinations[output - outputs.begin()] = &given->array;
  }
  return destinations;
}

void deliver(std::vector<Array>& results, const Destinations& destinations,
             const std::vector<TensorInfo>& outputs) {
  for (size_t i = 0; i < destinations.size(); ++i) {
    const Array* array = destinations[i];
    if (array != nullptr &&
        (array->dtype() != results[i].dtype() || array->shape() != results[i].shape())) {
      refuse(outputs[i], results[i].type_string(), *array);
    }
  }
  for (size_t i = 0; i < destinations.size(); ++i) {
    if (destinations[i] != nullptr && destinations[i]->data() != results[i].data()) {
      const Array result = std::exchange(results[i], *destinations[i]);
      std::copy_n(result.data(), result.byte_size(), results[i].data());
    }
  }
}

}  // namespace kiln

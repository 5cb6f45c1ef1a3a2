#include "serve/run/rows.h"

#include <algorithm>

#include "support/strings.h"

namespace kiln::serve {

std::optional<int64_t> count_rows(const NamedArrays& arrays) {
  std::optional<int64_t> count;
  for (const auto& [name, array] : arrays) {
    if (array.rank() == 0 || count.value_or(array.shape()[0]) != array.shape()[0]) {
      return std::nullopt;
    }
    count = array.shape()[0];
  }
  return count;
}

Array join_rows(const std::vector<Array>& parts) {
  std::vector<int64_t> shape = parts.front().shape();
  shape[0] = 0;
  for (const Array& part : parts) {
    shape[0] += part.shape()[0];
  }
  if (parts.front().dtype() == DType::String) {
    std::vector<std::string_view> texts;
    for (const Array& part : parts) {
      std::ranges::copy(strings_of(part), std::back_inserter(texts));
    }
    return Array::from_strings(std::move(shape), texts);
  }
  Array whole(parts.front().dtype(), std::move(shape));
  std::byte* place = whole.data();
  for (const Array& part : parts) {
    place = std::copy_n(part.data(), part.byte_size(), place);
  }
  return whole;
}

Array copy_rows(const Array& array, int64_t first, int64_t count) {
  std::vector<int64_t> shape = array.shape();
  const size_t row_bytes = array.byte_size() / std::max<int64_t>(shape[0], 1);
  shape[0] = count;
  return Array::copy(array.dtype(), std::move(shape), array.data() + (first * row_bytes));
}

}  // namespace kiln::serve

#include "support/formats/json_tensors.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/formats/base64.h"
#include "support/function_ref.h"
#include "support/integers.h"
#include "support/limits.h"
#include "support/strings.h"

namespace kiln {
namespace {

void require_real(DType dtype) {
  if (dtype == DType::Complex64) {
    fail("JSON has no form for complex numbers; use a .npz file");
  }
}

/// Visits the elements in order, with their positions.
class Walk {
 public:
  Walk(const std::vector<int64_t>& shape, FunctionRef<void(const Json&)> visit)
      : shape_(shape), visit_(visit) {}

  void run(const Json& root) {
    try {
      descend(root);
    } catch (const Error& error) {
      fail("{}{}", position_.empty() ? "" : fmt::format("at {}: ", list_string(position_)),
           error.what());
    }
  }

 private:
  void descend(const Json& value) {
    const size_t axis = position_.size();
    if (axis == shape_.size()) {
      visit_(value);
      return;
    }
    if (!value.is_list() || value.length() != shape_[axis]) {
      fail("expected a list of {}, as the first is, not {}", shape_[axis], value.brief());
    }
    for (position_.push_back(0); position_[axis] < shape_[axis]; ++position_[axis]) {
      descend(value.at(position_[axis]));
    }
    position_.pop_back();
  }

  const std::vector<int64_t>& shape_;
  FunctionRef<void(const Json&)> visit_;
  std::vector<int64_t> position_;
};

void store(Array& array, int64_t index, const Json& value) {
  const DType dtype = array.dtype();
  if (dtype == DType::Bool ? !value.is_flag() : !value.is_number()) {
    fail("expected {}, not {}", dtype == DType::Bool ? "true or false" : "a number", value.brief());
  }
  bool fits = true;
  if (is_float(dtype)) {
    array.set_double(index, value.real());
    fits = std::isinf(array.double_at(index)) == std::isinf(value.real());
  } else if (dtype == DType::UInt64) {
    array.values<uint64_t>()[index] = value.natural();
  } else {
    array.set_integer(index, value.integer());
    fits = array.integer_at(index) == value.integer();
  }
  if (!fits) {
    fail("{} does not fit in {}", value.brief(), name_of(dtype));
  }
}

std::string string_from_json(const Json& value) {
  if (value.is_text()) {
    return value.text();
  }
  if (!value["b64"].is_text() || value.entries().size() > 1) {
    fail(R"(expected text or {{"b64": "..."}}, not {})", value.brief());
  }
  std::optional<std::string> bytes = decode_base64(value["b64"].text());
  if (!bytes) {
    fail("{} is not Base64", value["b64"].brief());
  }
  return std::move(*bytes);
}

std::string element_to_json(const Array& array, int64_t index, bool is_binary) {
  if (array.dtype() == DType::String) {
    const std::string_view text = array.string_at(index);
    return !is_binary && is_utf8(text) ? Json::from_text(std::string(text)).dump()
                                       : fmt::format(R"({{"b64": "{}"}})", encode_base64(text));
  }
  if (array.dtype() == DType::Bool) {
    return array.integer_at(index) != 0 ? "true" : "false";
  }
  if (!is_float(array.dtype())) {
    return array.dtype() == DType::UInt64 ? std::to_string(array.values<uint64_t>()[index])
                                          : std::to_string(array.integer_at(index));
  }
  const double value = array.double_at(index);
  if (!std::isfinite(value)) {
    return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
  }
  const std::string text = array.dtype() == DType::Float64
                               ? fmt::format("{}", value)
                               : fmt::format("{}", static_cast<float>(value));
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

void append_json(std::string& text, const Array& array, int axis, int64_t& index, bool is_binary) {
  if (axis == array.rank()) {
    text += element_to_json(array, index++, is_binary);
    return;
  }
  text += '[';
  for (int64_t i = 0; i < array.shape()[axis]; ++i) {
    text += i > 0 ? ", " : "";
    append_json(text, array, axis + 1, index, is_binary);
  }
  text += ']';
}

void require_json_form(const std::string& name, const Array& array) {
  require_real(array.dtype());
  // Lists of nothing cost text, though they cost no memory.
  const auto first_empty = std::ranges::find(array.shape(), 0);
  if (element_count({array.shape().begin(), first_empty}) > current_limits().tensor_bytes) {
    fail_past(&Limits::tensor_bytes, fmt::format("the number of lists in '{}'", name));
  }
}

Array array_from_json(const Json& value, DType dtype, std::span<const int64_t> declared) {
  require_real(dtype);
  std::vector<int64_t> shape;
  for (Json first = value; first.is_list(); first = first.length() > 0 ? first.at(0) : Json()) {
    shape.push_back(static_cast<int64_t>(first.length()));
  }
  // Uneven lists could claim far more elements than they have.
  Walk(shape, [](const Json&) {}).run(value);
  std::vector<int64_t> whole = shape;
  for (size_t axis = shape.size(); element_count(shape) == 0 && axis < declared.size(); ++axis) {
    whole.push_back(std::max<int64_t>(declared[axis], 0));
  }
  if (dtype == DType::String) {
    std::vector<std::string> texts;
    Walk(shape, [&](const Json& element) {
      texts.push_back(string_from_json(element));
    }).run(value);
    return string_vector(texts).reshaped(whole);
  }
  Array array(dtype, whole);
  int64_t index = 0;
  Walk(shape, [&](const Json& element) { store(array, index++, element); }).run(value);
  return array;
}

std::string arrays_to_json(const NamedArrays& arrays) {
  std::string text = "{";
  for (const auto& [name, array] : arrays) {
    require_json_form(name, array);
    text += (text.size() > 1 ? ", " : "") + Json::from_text(name).dump() + ": ";
    int64_t index = 0;
    append_json(text, array, 0, index);
  }
  return text + "}";
}

}  // namespace kiln

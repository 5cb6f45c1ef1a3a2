#include "compose/flow/item.h"

namespace kiln {
namespace {

template <typename Kind>
const Kind& to_kind(const Item& item, std::string_view what, std::string_view expected) {
  if (const auto* wanted = std::get_if<Kind>(&item)) {
    return *wanted;
  }
  std::string_view found = "a tensor";
  if (const auto* absent = std::get_if<Absent>(&item)) {
    if (absent->is_from_unsupported_op) {
      throw UnsupportedOpNeeded(absent->description);
    }
    found = absent->description;
  } else if (std::holds_alternative<TensorList>(item)) {
    found = "a list";
  } else if (std::holds_alternative<RaggedList>(item)) {
    found = "an encoded ragged tensor";
  } else if (std::holds_alternative<VariableHandle>(item)) {
    found = "a variable's handle";
  } else if (std::holds_alternative<ArrayHandle>(item)) {
    found = "the handle of a tensor array";
  }
  fail("{} must be {}, but is {}", what, expected, found);
}

}  // namespace

Value to_tensor(const Item& item, std::string_view what) {
  return to_kind<Value>(item, what, "a tensor");
}

const TensorList& to_list(const Item& item, std::string_view what) {
  return to_kind<TensorList>(item, what, "a list");
}

const RaggedList& to_ragged_list(const Item& item, std::string_view what) {
  return to_kind<RaggedList>(item, what, "an encoded ragged tensor");
}

VariableHandle to_variable(const Item& item, std::string_view what) {
  return to_kind<VariableHandle>(item, what, "a variable");
}

ArrayHandle to_array_handle(const Item& item, std::string_view what) {
  return to_kind<ArrayHandle>(item, what, "a tensor array");
}

}  // namespace kiln

#pragma once

#include <exception>
#include <string>
#include <variant>
#include <vector>

#include "compose/flow/ragged_list.h"
#include "compose/flow/tensor_list.h"

namespace kiln {

/// Something that is not computed, such as the result of an unsupported op. It spreads
/// to whatever is made from it, and does no harm unless that is needed.
struct Absent {
  /// Completes "this is ...", or says what could not be imported.
  std::string description;
  bool is_from_unsupported_op = false;

  bool operator==(const Absent& other) const {
    return is_from_unsupported_op == other.is_from_unsupported_op;
  }
};

struct VariableHandle {
  enum class Kind : uint8_t {
    Resource,
    /// A variable of TensorFlow 1, which stands for its value where a tensor is expected.
    Reference,
    /// A tensor that shares its memory with such a variable, and so shows later writes.
    View,
  };

  /// What declares the variable in the importer's file.
  const void* declaration = nullptr;
  Kind kind = Kind::Resource;

  bool operator==(const VariableHandle&) const = default;
};

/// Stands for one of the TensorArrays.
struct ArrayHandle {
  int number = 0;

  bool operator==(const ArrayHandle&) const = default;
};

/// What travels along an edge of a file's graph.
using Item = std::variant<Absent, VariableHandle, Value, TensorList, RaggedList, ArrayHandle>;
using Items = std::vector<Item>;

/// Thrown where an unsupported op turns out to be needed.
class UnsupportedOpNeeded : public std::exception {
 public:
  explicit UnsupportedOpNeeded(std::string cause = {}) : cause_(std::move(cause)) {}
  const char* what() const noexcept override { return cause_.c_str(); }

 private:
  std::string cause_;
};

/// Each throws if the item is of another kind. `what` names the item in the message.
Value to_tensor(const Item& item, std::string_view what);
const TensorList& to_list(const Item& item, std::string_view what);
const RaggedList& to_ragged_list(const Item& item, std::string_view what);
VariableHandle to_variable(const Item& item, std::string_view what);
ArrayHandle to_array_handle(const Item& item, std::string_view what);

}  // namespace kiln

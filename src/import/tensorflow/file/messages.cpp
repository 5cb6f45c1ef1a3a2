#include "import/tensorflow/file/messages.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "support/ascii.h"
#include "support/integers.h"
#include "support/limits.h"

namespace kiln::tf {
namespace {

constexpr int kReferenceOffset = proto::DT_FLOAT_REF - proto::DT_FLOAT;

/// Calls `visit(field, count)` with the list that holds a tensor's values, where `count` is the
/// number of entries that make up one element.
template <typename Visitor>
auto visit_values(const proto::Tensor& tensor, const Visitor& visit) {
  switch (require_dtype(tensor.dtype())) {
    case DType::Bool:
      return visit(tensor.bool_val(), 1);
    case DType::Int64:
      return visit(tensor.int64_val(), 1);
    case DType::UInt32:
      return visit(tensor.uint32_val(), 1);
    case DType::UInt64:
      return visit(tensor.uint64_val(), 1);
    case DType::Float16:
    case DType::BFloat16:
      return visit(tensor.half_val(), 1);
    case DType::Float32:
      return visit(tensor.float_val(), 1);
    case DType::Float64:
      return visit(tensor.double_val(), 1);
    case DType::Complex64:
      return visit(tensor.scomplex_val(), 2);
    default:
      return visit(tensor.int_val(), 1);
  }
}

/// A short list repeats its last value, and an empty one means zeros.
Array from_value_list(const proto::Tensor& tensor, std::vector<int64_t> extents) {
  if (require_dtype(tensor.dtype()) == DType::String) {
    std::vector<std::string_view> texts(tensor.string_val().begin(), tensor.string_val().end());
    texts.resize(element_count(extents), texts.empty() ? "" : texts.back());
    return Array::from_strings(std::move(extents), texts);
  }
  Array array(require_dtype(tensor.dtype()), std::move(extents));
  const int size = size_of(array.dtype());
  visit_values(tensor, [&](const auto& values, int count) {
    const int64_t last = (values.size() / count) - 1;
    for (int64_t i = 0; last >= 0 && i < array.size(); ++i) {
      // A narrow type takes the low bytes of its entry, which come first.
      std::memcpy(array.data() + (i * size), values.data() + (std::min(i, last) * count), size);
    }
  });
  return array;
}

}  // namespace

bool parse_binary(std::string_view bytes, google::protobuf::MessageLite& message) {
  return bytes.size() <= INT_MAX &&
         message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

std::optional<DType> to_dtype(proto::DataType type) {
  switch (type > kReferenceOffset ? type - kReferenceOffset : type) {
    case proto::DT_BOOL:
      return DType::Bool;
    case proto::DT_INT8:
    case proto::DT_QINT8:
      return DType::Int8;
    case proto::DT_INT16:
    case proto::DT_QINT16:
      return DType::Int16;
    case proto::DT_INT32:
    case proto::DT_QINT32:
      return DType::Int32;
    case proto::DT_INT64:
      return DType::Int64;
    case proto::DT_UINT8:
    case proto::DT_QUINT8:
      return DType::UInt8;
    case proto::DT_UINT16:
    case proto::DT_QUINT16:
      return DType::UInt16;
    case proto::DT_UINT32:
      return DType::UInt32;
    case proto::DT_UINT64:
      return DType::UInt64;
    case proto::DT_HALF:
      return DType::Float16;
    case proto::DT_BFLOAT16:
      return DType::BFloat16;
    case proto::DT_FLOAT:
      return DType::Float32;
    case proto::DT_DOUBLE:
      return DType::Float64;
    case proto::DT_COMPLEX64:
      return DType::Complex64;
    case proto::DT_STRING:
      return DType::String;
    default:
      return std::nullopt;
  }
}

DType require_dtype(proto::DataType type) {
  if (const std::optional<DType> dtype = to_dtype(type)) {
    return *dtype;
  }
  fail("Tensorkiln does not support the element type {}", type_name(type));
}

std::string type_name(proto::DataType type) {
  if (!proto::DataType_IsValid(type)) {
    return fmt::format("number {}", static_cast<int>(type));
  }
  return to_lower(proto::DataType_Name(type).substr(std::strlen("DT_")));
}

PartialShape to_partial_shape(const proto::TensorShape& shape) {
  if (shape.unknown_rank()) {
    return std::nullopt;
  }
  std::vector<int64_t> extents;
  for (const auto& axis : shape.dim()) {
    extents.push_back(std::max<int64_t>(axis.size(), -1));
  }
  return extents;
}

std::vector<int64_t> stored_extents(const proto::TensorShape& shape, DType dtype) {
  const PartialShape extents = to_partial_shape(shape);
  if (!extents) {
    fail("a stored tensor has no rank");
  }
  if (element_count(*extents) > current_limits().tensor_bytes / size_of(dtype)) {
    fail_past(&Limits::tensor_bytes,
              fmt::format("a stored tensor of type {}{}", name_of(dtype), list_string(*extents)));
  }
  return *extents;
}

Array to_array(const proto::Tensor& tensor, std::shared_ptr<const void> owner) {
  const DType dtype = require_dtype(tensor.dtype());
  std::vector<int64_t> extents = stored_extents(tensor.tensor_shape(), dtype);
  const std::string& content = tensor.tensor_content();
  if (content.empty()) {
    return from_value_list(tensor, std::move(extents));
  }
  if (dtype == DType::String) {
    std::string_view rest = content;
    const std::vector<uint64_t> lengths = take_lengths(rest, element_count(extents));
    return to_strings(rest, lengths, std::move(extents));
  }
  const int64_t expected = element_count(extents) * size_of(dtype);
  if (static_cast<int64_t>(content.size()) != expected) {
    fail("a tensor of type {}{} needs {} bytes, but has {}", name_of(dtype), list_string(extents),
         expected, content.size());
  }
  if (owner != nullptr && dtype != DType::Bool) {
    return Array::view(dtype, std::move(extents), content.data(), std::move(owner));
  }
  Array array = Array::copy(dtype, std::move(extents), content.data());
  normalize_bools(array);
  return array;
}

std::optional<Array> to_splat(const proto::Tensor& tensor) {
  const auto is_single = [](const auto& values, int count) { return values.size() <= count; };
  if (tensor.tensor_content().empty() && tensor.string_val_size() <= 1 &&
      visit_values(tensor, is_single)) {
    return from_value_list(tensor, {});
  }
  return std::nullopt;
}

const proto::Tensor& constant_tensor(const proto::NodeDef& node) {
  const proto::AttrValue* value = find_entry(node.attr(), "value");
  if (value == nullptr || !value->has_tensor()) {
    fail("expected a constant, but '{}' has no tensor as its attribute 'value'", node.name());
  }
  return value->tensor();
}

std::vector<uint64_t> take_lengths(std::string_view& bytes, int64_t count) {
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t*>(bytes.data()),
      static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX)));
  std::vector<uint64_t> lengths;
  while (std::ssize(lengths) < count) {
    if (!stream.ReadVarint64(&lengths.emplace_back())) {
      fail("a tensor of {} strings is truncated", count);
    }
  }
  bytes.remove_prefix(stream.CurrentPosition());
  return lengths;
}

Array to_strings(std::string_view bytes, const std::vector<uint64_t>& lengths,
                 std::vector<int64_t> shape) {
  std::vector<std::string_view> texts;
  for (const uint64_t length : lengths) {
    if (length > bytes.size()) {
      fail("a tensor of {} strings is truncated", lengths.size());
    }
    texts.push_back(bytes.substr(0, length));
    bytes.remove_prefix(length);
  }
  return Array::from_strings(std::move(shape), texts);
}

void normalize_bools(Array& array) {
  if (array.dtype() == DType::Bool) {
    for (uint8_t& element : array.values<uint8_t>()) {
      element = element != 0 ? 1 : 0;
    }
  }
}

}  // namespace kiln::tf

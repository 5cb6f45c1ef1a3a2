#pragma once

// The protobuf messages, and their translation into the project's own types.

#include <memory>
#include <optional>
#include <string_view>

#include "import/tensorflow/file/source_node.h"
#include "kiln_tensorflow.pb.h"

namespace kiln::tf {

/// The value under `key` in the entries of a map, or null. As in protobuf, the last entry wins.
template <typename Entry>
auto find_entry(const google::protobuf::RepeatedPtrField<Entry>& entries, std::string_view key)
    -> decltype(&entries[0].value()) {
  for (int i = entries.size(); i-- > 0;) {
    if (entries[i].key() == key) {
      return &entries[i].value();
    }
  }
  return nullptr;
}

/// Parses a binary message, and says whether that worked.
bool parse_binary(std::string_view bytes, google::protobuf::MessageLite& message);

/// Nothing for a type that Tensorkiln lacks, such as a variant.
std::optional<DType> to_dtype(proto::DataType type);
/// Throws Error for such a type.
DType require_dtype(proto::DataType type);
/// TensorFlow's name for the type, such as "string".
std::string type_name(proto::DataType type);

PartialShape to_partial_shape(const proto::TensorShape& shape);
/// The extents of a stored tensor. Throws Error if they are not all known or are too large.
std::vector<int64_t> stored_extents(const proto::TensorShape& shape, DType dtype);

/// The elements of a tensor. With an `owner` of the message, raw content is not copied.
Array to_array(const proto::Tensor& tensor, std::shared_ptr<const void> owner = nullptr);
/// The one value that fills a tensor, as a scalar, if it is stored that way.
std::optional<Array> to_splat(const proto::Tensor& tensor);

/// The tensor of a Const node. Throws Error if it has none.
const proto::Tensor& constant_tensor(const proto::NodeDef& node);

/// Stored strings are all their lengths, as varints, and then all their bytes. Both throw Error if
/// there are too few bytes.
std::vector<uint64_t> take_lengths(std::string_view& bytes, int64_t count);
Array to_strings(std::string_view bytes, const std::vector<uint64_t>& lengths,
                 std::vector<int64_t> shape);

/// Makes every element of a Bool array 0 or 1, whatever byte a file held.
void normalize_bools(Array& array);

}  // namespace kiln::tf

#include "import/tflite/file/custom_options.h"

#include <flatbuffers/flexbuffers.h>

#include <cmath>
#include <limits>
#include <vector>

#include "support/error.h"

namespace kiln::tflite {
namespace {

/// A verified copy, since options may lie at any alignment in the file.
std::vector<uint8_t> verified(std::string_view options) {
  std::vector<uint8_t> bytes(options.begin(), options.end());
  std::vector<uint8_t> visited;
  if (bytes.empty() || bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited)) {
    fail("its options are not a FlexBuffer");
  }
  return bytes;
}

}  // namespace

double custom_number(std::string_view options, const char* key, std::optional<double> fallback) {
  const std::vector<uint8_t> bytes = verified(options);
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes).AsMap();
  const flexbuffers::TypedVector keys = map.Keys();
  const flexbuffers::Vector values = map.Values();
  for (size_t i = 0; i < keys.size(); ++i) {
    if (std::string_view(keys[i].AsKey()) == key && (values[i].IsNumeric() || values[i].IsBool())) {
      return values[i].AsDouble();
    }
  }
  if (!fallback) {
    fail("its options have no number '{}'", key);
  }
  return *fallback;
}

int64_t custom_count(std::string_view options, const char* key, std::optional<double> fallback) {
  const double number = custom_number(options, key, fallback);
  if (number != std::floor(number) || number < 0 || number > std::numeric_limits<int32_t>::max()) {
    fail("its option '{}' must be a count, not {}", key, number);
  }
  return static_cast<int64_t>(number);
}

std::string flex_node(std::string_view options) {
  const std::vector<uint8_t> bytes = verified(options);
  // The op's name, and then the node.
  const flexbuffers::Reference node = flexbuffers::GetRoot(bytes).AsVector()[1];
  if (!node.IsString()) {
    fail("its options hold no TensorFlow node");
  }
  return node.AsString().str();
}

}  // namespace kiln::tflite

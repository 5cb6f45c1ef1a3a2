#include "import/tflite/file/tensors.h"

#include <algorithm>
#include <cmath>

#include "import/tflite/file/sparsity.h"
#include "support/error.h"
#include "support/integers.h"

namespace kiln::tflite {
namespace {

/// Several to a byte, the first in its lowest bits.
Array unpack(const Tensor& tensor, const std::vector<int64_t>& shape) {
  Array array(dtype_of(tensor), shape);
  const int bits = narrow_bits(tensor);
  const int sign = is_signed_integer(array.dtype()) ? 1 << (bits - 1) : 0;
  const std::span<int8_t> values = array.values<int8_t>();
  for (size_t i = 0; i < values.size(); ++i) {
    const int byte = static_cast<uint8_t>(tensor.data[i * bits / 8]);
    values[i] = static_cast<int8_t>((((byte >> (i * bits % 8)) & ((1 << bits) - 1)) ^ sign) - sign);
  }
  return array;
}

/// The IR's booleans are 0 or 1, whatever the file holds.
Array read_booleans(std::string_view bytes, const std::vector<int64_t>& shape) {
  Array array(DType::Bool, shape);
  const std::span<uint8_t> values = array.values<uint8_t>();
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = bytes[i] != 0 ? 1 : 0;
  }
  return array;
}

Array read_elements(const Model& model, const Tensor& tensor, const std::vector<int64_t>& shape) {
  const DType dtype = dtype_of(tensor);
  const int64_t count = element_count(shape);
  require_stored(tensor, count);
  if (count == 0) {
    return {dtype, shape};
  }
  if (narrow_bits(tensor) > 0) {
    return unpack(tensor, shape);
  }
  if (dtype == DType::Bool) {
    return read_booleans(tensor.data, shape);
  }
  return Array::view(dtype, shape, tensor.data.data(), model.file.owner);
}

void check_parameters(const Tensor& tensor, const Quantization& quantization) {
  for (const float scale : quantization.scales) {
    if (!std::isfinite(scale) || scale < 0) {
      fail("tensor '{}' has the scale {}", tensor.name, scale);
    }
  }
  constexpr int64_t kLargestZeroPoint = 65535;
  for (const int64_t zero_point : quantization.zero_points) {
    if (zero_point < -kLargestZeroPoint || zero_point > kLargestZeroPoint) {
      fail("tensor '{}' has the zero point {}", tensor.name, zero_point);
    }
  }
  const auto axis = static_cast<size_t>(quantization.axis);
  // A computed tensor's shape may be missing.
  if (quantization.per_axis() && (!tensor.shape.empty() || !tensor.data.empty()) &&
      (axis >= tensor.shape.size() || tensor.shape[axis] != std::ssize(quantization.scales))) {
    fail("tensor '{}' of shape {} has {} scales along axis {}", tensor.name,
         list_string(stored_shape(tensor)), quantization.scales.size(), quantization.axis);
  }
}

/// Their count, where each starts and where the last ends, all as Int32, and then their bytes.
Array read_strings(const Tensor& tensor, std::vector<int64_t> shape) {
  const std::string_view data(reinterpret_cast<const char*>(tensor.data.data()),
                              tensor.data.size());
  const auto word = [&](int64_t index) {
    uint32_t value = 0;
    std::memcpy(&value, &data[4 * index], sizeof(value));
    return value;
  };
  const int64_t count = element_count(shape);
  std::vector<std::string_view> texts;
  for (int64_t i = 1; i <= count; ++i) {
    if (count > (std::ssize(data) / 4) - 2 || word(0) != count || word(i) > word(i + 1) ||
        word(i + 1) > data.size()) {
      fail("the buffer of tensor '{}' does not hold {} strings", tensor.name, count);
    }
    texts.push_back(data.substr(word(i), word(i + 1) - word(i)));
  }
  return Array::from_strings(std::move(shape), texts);
}

}  // namespace

std::optional<DType> find_dtype(const Tensor& tensor) {
  switch (tensor.type) {
    case ElementType::Bool:
      return DType::Bool;
    case ElementType::Int2:
    case ElementType::Int4:
    case ElementType::Int8:
      return DType::Int8;
    case ElementType::Int16:
      return DType::Int16;
    case ElementType::Int32:
      return DType::Int32;
    case ElementType::Int64:
      return DType::Int64;
    case ElementType::UInt4:
    case ElementType::UInt8:
      return DType::UInt8;
    case ElementType::UInt16:
      return DType::UInt16;
    case ElementType::UInt32:
      return DType::UInt32;
    case ElementType::UInt64:
      return DType::UInt64;
    case ElementType::Float16:
      return DType::Float16;
    case ElementType::BFloat16:
      return DType::BFloat16;
    case ElementType::Float32:
      return DType::Float32;
    case ElementType::Float64:
      return DType::Float64;
    case ElementType::Complex64:
      return DType::Complex64;
    case ElementType::String:
      return DType::String;
    default:
      return std::nullopt;
  }
}

DType dtype_of(const Tensor& tensor) {
  if (const std::optional<DType> dtype = find_dtype(tensor)) {
    return *dtype;
  }
  fail("tensor '{}' has element type {}, which Tensorkiln does not support", tensor.name,
       static_cast<int>(tensor.type));
}

int narrow_bits(const Tensor& tensor) {
  if (tensor.type == ElementType::Int2) {
    return 2;
  }
  return tensor.type == ElementType::Int4 || tensor.type == ElementType::UInt4 ? 4 : 0;
}

void require_stored(const Tensor& tensor, int64_t count) {
  const int bits = narrow_bits(tensor) > 0 ? narrow_bits(tensor) : 8 * size_of(dtype_of(tensor));
  if (const int64_t stored = std::ssize(tensor.data) * 8 / bits; stored < count) {
    fail("tensor '{}' needs {} values, but its buffer holds {}", tensor.name, count, stored);
  }
}

std::vector<int64_t> stored_shape(const Tensor& tensor) {
  return {tensor.shape.begin(), tensor.shape.end()};
}

std::shared_ptr<const Quantization> quantization_of(const Tensor& tensor) {
  if (tensor.has_other_quantization) {
    fail("tensor '{}' is quantised by {}", tensor.name,
         tensor.blocks ? "blocks, which is supported only for constants"
                       : "a custom scheme or along several axes, which is not supported");
  }
  const size_t count = tensor.scales.size();
  if (count == 0 || !is_integer(find_dtype(tensor).value_or(DType::Float32))) {
    return nullptr;
  }
  const size_t zero_points = tensor.zero_points.size();
  if (zero_points > 1 && zero_points != count) {
    fail("tensor '{}' has {} scales but {} zero points", tensor.name, count, zero_points);
  }
  Quantization quantization{.scales = {tensor.scales.begin(), tensor.scales.end()}};
  for (size_t i = 0; i < count; ++i) {
    quantization.zero_points.push_back(zero_points == 0 ? 0 : tensor.zero_points[i % zero_points]);
  }
  // Some files give a bias the axis of its depthwise filter.
  quantization.axis = count > 1 && tensor.shape.size() != 1 ? tensor.quantized_axis : 0;
  check_parameters(tensor, quantization);
  return std::make_shared<const Quantization>(std::move(quantization));
}

Encoding plain_encoding(const Tensor& tensor) {
  Encoding encoding = Encoding::plain(dtype_of(tensor));
  if (const int bits = narrow_bits(tensor); bits > 0) {
    encoding.lowest /= 1 << (8 - bits);
    encoding.highest /= 1 << (8 - bits);
  }
  return encoding;
}

Encoding stored_encoding(const Tensor& tensor) {
  const Encoding scaled =
      encoding_of(Type{.dtype = dtype_of(tensor), .quantization = quantization_of(tensor)});
  Encoding encoding = plain_encoding(tensor);
  encoding.scale = scaled.scale;
  encoding.zero_point = scaled.zero_point;
  return encoding;
}

bool is_constant(const Tensor& tensor) {
  return !tensor.data.empty() || !tensor.sparsity.levels.empty() ||
         std::ranges::find(tensor.shape, 0) != tensor.shape.end();
}

Array constant_value(const Model& model, const Tensor& tensor) {
  const std::vector<int64_t> shape = stored_shape(tensor);
  if (tensor.type == ElementType::String) {
    return read_strings(tensor, shape);
  }
  if (tensor.sparsity.levels.empty()) {
    return read_elements(model, tensor, shape);
  }
  // The dense array comes first, since making it refuses a size that is too large to list.
  Array dense(dtype_of(tensor), shape);
  const std::vector<int64_t> positions = sparse_positions(tensor);
  scatter_elements(read_elements(model, tensor, {std::ssize(positions)}), positions, dense);
  return dense;
}

}  // namespace kiln::tflite

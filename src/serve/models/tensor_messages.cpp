#include "serve/models/tensor_messages.h"

#include "import/tensorflow/file/messages.h"
#include "serve/status.h"
#include "support/error.h"

namespace kiln::serve {
namespace {

template <typename Stored, typename Field>
void fill(Field* field, const Array& array) {
  const auto* first = reinterpret_cast<const Stored*>(array.data());
  field->Add(first, first + (array.byte_size() / sizeof(Stored)));
}

}  // namespace

tf::proto::DataType to_data_type(DType dtype) {
  using namespace tf::proto;
  for (const DataType type :
       {DT_FLOAT, DT_INT32, DT_INT64, DT_STRING, DT_BOOL, DT_DOUBLE, DT_INT8, DT_INT16, DT_UINT8,
        DT_UINT16, DT_UINT32, DT_UINT64, DT_HALF, DT_BFLOAT16, DT_COMPLEX64}) {
    if (tf::to_dtype(type) == dtype) {
      return type;
    }
  }
  internal_error("TensorFlow has each of our types");
}

void take_room(int64_t& room, double bytes) {
  if (bytes > static_cast<double>(room)) {
    refuse(Code::ResourceExhausted,
           "the request's tensors are too large for the server's --max_request_bytes");
  }
  room -= static_cast<int64_t>(bytes);
}

Array read_tensor(const tf::proto::Tensor& tensor, int64_t& room) {
  constexpr int kMostAxes = 32;
  if (tensor.tensor_shape().dim_size() > kMostAxes) {
    fail("a tensor has more than {} axes", kMostAxes);
  }
  double count = 1;
  for (const auto& axis : tensor.tensor_shape().dim()) {
    if (axis.size() < 0) {
      fail("a tensor has the extent {}", axis.size());
    }
    // An empty tensor costs no memory, but a model may make a full one of its other extents.
    count = std::min(count * static_cast<double>(std::max<int64_t>(axis.size(), 1)), 1e18);
  }
  take_room(room, count * size_of(tf::require_dtype(tensor.dtype())));
  if (const int given = tensor.string_val_size(); given > 0 && count > given) {
    take_room(room, (count - given) * static_cast<double>(tensor.string_val(given - 1).size()));
  }
  return tf::to_array(tensor);
}

void write_tensor(const Array& array, bool as_bytes, tf::proto::Tensor& tensor) {
  tensor.set_dtype(to_data_type(array.dtype()));
  tf::proto::TensorShape& shape = *tensor.mutable_tensor_shape();
  for (const int64_t size : array.shape()) {
    shape.add_dim()->set_size(size);
  }
  if (as_bytes && array.dtype() != DType::String) {
    tensor.set_tensor_content(array.data(), array.byte_size());
    return;
  }
  switch (array.dtype()) {
    case DType::String:
      for (int64_t i = 0; i < array.size(); ++i) {
        tensor.add_string_val(std::string(array.string_at(i)));
      }
      return;
    case DType::Bool:
      return fill<bool>(tensor.mutable_bool_val(), array);
    case DType::Int8:
      return fill<int8_t>(tensor.mutable_int_val(), array);
    case DType::Int16:
      return fill<int16_t>(tensor.mutable_int_val(), array);
    case DType::Int32:
      return fill<int32_t>(tensor.mutable_int_val(), array);
    case DType::Int64:
      return fill<int64_t>(tensor.mutable_int64_val(), array);
    case DType::UInt8:
      return fill<uint8_t>(tensor.mutable_int_val(), array);
    case DType::UInt16:
      return fill<uint16_t>(tensor.mutable_int_val(), array);
    case DType::UInt32:
      return fill<uint32_t>(tensor.mutable_uint32_val(), array);
    case DType::UInt64:
      return fill<uint64_t>(tensor.mutable_uint64_val(), array);
    case DType::Float16:
    case DType::BFloat16:
      return fill<uint16_t>(tensor.mutable_half_val(), array);
    case DType::Float32:
      return fill<float>(tensor.mutable_float_val(), array);
    case DType::Float64:
      return fill<double>(tensor.mutable_double_val(), array);
    case DType::Complex64:
      return fill<float>(tensor.mutable_scomplex_val(), array);
  }
}

}  // namespace kiln::serve

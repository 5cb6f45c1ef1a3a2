#include "import/tflite/file/block_weights.h"

#include "import/tflite/file/tensors.h"
#include "support/finite.h"
#include "support/integers.h"

namespace kiln::tflite {
namespace {

/// Smaller weights stay in the caches as bytes, and those multiply faster.
constexpr int64_t kLeastNarrowWeights = 1 << 16;

/// Each as [rows, blocks]. There may be no zero points.
struct Parameters {
  Array scales;
  Array zero_points;
};

Parameters read_blocks(const Model& model, const Subgraph& subgraph, const Tensor& tensor,
                       const Blocks& blocks) {
  const std::vector<int64_t> shape = stored_shape(tensor);
  if (!is_integer(dtype_of(tensor)) || element_count(shape) == 0 || shape.empty() ||
      blocks.size <= 0 || shape.back() % blocks.size != 0) {
    fail("tensor '{}' of {}{} cannot be in blocks of {} integers", tensor.name,
         name_of(dtype_of(tensor)), list_string(shape), blocks.size);
  }
  const int64_t count = element_count(shape) / blocks.size;
  const auto read = [&](int32_t index, bool (*suits)(DType), std::string_view what) {
    const Tensor& source = subgraph.tensors[index];
    const Array values = is_constant(source) ? constant_value(model, source) : Array();
    if (values.size() != count || !suits(values.dtype()) || !is_finite(values)) {
      fail("tensor '{}' needs {} constant {}, but tensor '{}' does not hold those", tensor.name,
           count, what, source.name);
    }
    return values.reshaped({count * blocks.size / shape.back(), shape.back() / blocks.size});
  };
  Parameters parameters{read(blocks.scales, is_float, "finite scales")};
  if (blocks.zero_points != kAbsent) {
    parameters.zero_points = read(blocks.zero_points, is_integer, "integer zero points");
  }
  return parameters;
}

/// Nothing unless there is one scale, or one for each row.
std::optional<Parameters> read_rows(const Tensor& tensor) {
  const std::shared_ptr<const Quantization> quantization = quantization_of(tensor);
  if (!quantization || quantization->axis != 0) {
    return std::nullopt;
  }
  const int64_t rows = tensor.shape[0];
  Parameters parameters{{DType::Float32, {rows, 1}}, {DType::Int32, {rows, 1}}};
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t index = quantization->per_axis() ? row : 0;
    parameters.scales.set_double(row, quantization->scales[index]);
    parameters.zero_points.set_integer(row, quantization->zero_points[index]);
  }
  return parameters;
}

}  // namespace

Array dequantize_blocks(const Model& model, const Subgraph& subgraph, const Tensor& tensor) {
  const Blocks blocks = tensor.blocks.value();
  const auto [scales, zero_points] = read_blocks(model, subgraph, tensor, blocks);
  const Array stored = constant_value(model, tensor);
  Array real(DType::Float32, stored.shape());
  for (int64_t block = 0; block < scales.size(); ++block) {
    const double scale = scales.double_at(block);
    const double zero_point = zero_points.size() > 0 ? zero_points.double_at(block) : 0;
    for (int64_t i = block * blocks.size; i < (block + 1) * blocks.size; ++i) {
      real.set_double(i, scale * (stored.double_at(i) - zero_point));
    }
  }
  return real;
}

std::optional<NarrowMatrix> read_narrow_matrix(const Model& model, const Subgraph& subgraph,
                                               const Tensor& tensor) {
  if (narrow_bits(tensor) == 0 || tensor.shape.size() != 2 || tensor.data.empty() ||
      tensor.is_variable || !tensor.sparsity.levels.empty()) {
    return std::nullopt;
  }
  const int64_t count = element_count(stored_shape(tensor));
  require_stored(tensor, count);
  std::optional<Parameters> parameters;
  if (tensor.blocks) {
    parameters = read_blocks(model, subgraph, tensor, *tensor.blocks);
  } else if (count >= kLeastNarrowWeights) {
    parameters = read_rows(tensor);
  }
  if (!parameters || (parameters->scales.dtype() != DType::Float16 &&
                      parameters->scales.dtype() != DType::Float32)) {
    return std::nullopt;
  }
  return NarrowMatrix::pack({.bits = narrow_bits(tensor),
                             .is_signed = is_signed_integer(dtype_of(tensor)),
                             .outputs = tensor.shape[0],
                             .depth = tensor.shape[1],
                             .bytes = tensor.data,
                             .scales = parameters->scales,
                             .zero_points = parameters->zero_points});
}

}  // namespace kiln::tflite

#pragma once

// What a tensor's record means in the IR's terms. Each function throws Error if the record makes
// no sense.

#include <memory>
#include <optional>
#include <vector>

#include "compose/quantized/encoding.h"
#include "import/tflite/file/model.h"
#include "kiln/array.h"
#include "kiln/quantization.h"

namespace kiln::tflite {

/// Nothing for strings and other types that the IR lacks. Int4 is widened to Int8.
std::optional<DType> find_dtype(const Tensor& tensor);
DType dtype_of(const Tensor& tensor);

std::vector<int64_t> stored_shape(const Tensor& tensor);

/// Null unless the tensor holds integers and has scales.
std::shared_ptr<const Quantization> quantization_of(const Tensor& tensor);

/// Every value that an integer tensor can hold, standing for itself. Int4 is kept in an Int8.
Encoding plain_encoding(const Tensor& tensor);
/// The same with the tensor's scale. Throws Error unless it has exactly one.
Encoding stored_encoding(const Tensor& tensor);

/// Whether the file gives the tensor's elements, of which there may be none.
bool is_constant(const Tensor& tensor);

/// The dense elements of a constant. They view the file where they are stored as such.
Array constant_value(const Model& model, const Tensor& tensor);

}  // namespace kiln::tflite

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

/// Nothing for types that the IR lacks. Integers of 2 and 4 bits take a byte.
std::optional<DType> find_dtype(const Tensor& tensor);
DType dtype_of(const Tensor& tensor);

/// 2 or 4 for a type with several elements to a byte, and otherwise 0.
int narrow_bits(const Tensor& tensor);

/// Throws Error unless the tensor's buffer holds this many elements.
void require_stored(const Tensor& tensor, int64_t count);

std::vector<int64_t> stored_shape(const Tensor& tensor);

/// Null unless the tensor holds integers and has scales.
std::shared_ptr<const Quantization> quantization_of(const Tensor& tensor);

/// Every value that an integer tensor can hold, standing for itself.
Encoding plain_encoding(const Tensor& tensor);
/// The same with the tensor's scale. Throws Error unless it has exactly one.
Encoding stored_encoding(const Tensor& tensor);

/// Whether the file gives the tensor's elements, of which there may be none.
bool is_constant(const Tensor& tensor);

/// The dense elements of a constant. They view the file where they are stored as such.
Array constant_value(const Model& model, const Tensor& tensor);

}  // namespace kiln::tflite

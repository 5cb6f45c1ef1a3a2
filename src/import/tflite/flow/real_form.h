#pragma once

// TFLite's integer kernels take much for granted: that an op which moves values has one scale
// throughout, that a softmax's output has the usual one, that a sum fits in 32 bits. Where a model
// says otherwise, the op is computed on the real numbers that its tensors stand for:
//
//     op(x, y)  =>  quantize(op(dequantize(x), dequantize(y)))

#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {

/// Whether the op's integer form would not compute what the model says. Never true where TFLite's
/// faults are to be repeated.
bool needs_real_form(const SourceOp& source);

Items import_real_form(Builder& b, const OpRow& row, const SourceOp& source);

/// The same numbers in the tensor's encoding, for a value that passes between subgraphs.
Item reencoded(Builder& b, const Item& item, const Tensor& tensor);

}  // namespace kiln::tflite

#pragma once

#include "emit/tflite/file/file.h"

namespace kiln::emit_tflite {

/// Removes the operators and tensors that nothing needs, and moves biases and activations into the
/// operators before them, across reshapes. A reduction drops the axes that a reshape would.
///
///     RELU(ADD(CONV_2D(x, w, zeros), b))  =>  CONV_2D(x, w, b, activation = RELU)
void tidy_up(File& file);

}  // namespace kiln::emit_tflite

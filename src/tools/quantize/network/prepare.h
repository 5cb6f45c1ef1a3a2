#pragma once

#include "emit/tflite/file/file.h"

namespace kiln::quantizer {

/// Spells a float file in the ops that quantise best, and gives each layer a bias of its own.
///
///     AVERAGE_POOL_2D of the whole image  =>  MEAN, whose result may have finer steps
///     FILL of a small, fixed shape        =>  a constant, which TFLite Micro takes in any type
emit_tflite::File prepared(emit_tflite::File file);

}  // namespace kiln::quantizer

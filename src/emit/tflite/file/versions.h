#pragma once

#include "emit/tflite/file/file.h"

namespace kiln::emit_tflite {

/// The first version of the op's kernel that takes its types, ranks and options. An interpreter
/// that is older refuses the file instead of computing something else.
int version_of(const Operator& op, const Subgraph& subgraph);

}  // namespace kiln::emit_tflite

#pragma once

#include <cstdint>

namespace kiln {

/// A model or an input past one of these is refused with an Error that names it.
struct Limits {
  /// A model's file, its checkpoint, and all of its variables together.
  int64_t model_bytes = int64_t{16} << 30;
  /// One tensor, whether it is stored, fed or computed.
  int64_t tensor_bytes = int64_t{4} << 30;
  /// The nodes of the file that the outputs need, with a function's counted for each call.
  int64_t nodes = 1'000'000;
  /// How deep functions may call functions. At most 512.
  int64_t call_depth = 64;
  /// How deep the messages of a text graph may nest. At most 1000.
  int64_t nesting = 100;
};

}  // namespace kiln

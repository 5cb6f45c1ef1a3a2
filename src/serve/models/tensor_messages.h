#pragma once

// Arrays as TensorFlow's messages.

#include "kiln/array.h"
#include "kiln_tensorflow.pb.h"

namespace kiln::serve {

tf::proto::DataType to_data_type(DType dtype);

/// Takes its decoded size from `room`, and refuses it if there is too little: one value in a
/// message may stand for any number of elements.
Array read_tensor(const tf::proto::Tensor& tensor, int64_t& room);

/// Numbers go in the list for their type, or else as raw bytes.
void write_tensor(const Array& array, bool as_bytes, tf::proto::Tensor& tensor);

/// Refuses a request that has no `bytes` left of its `room`.
void take_room(int64_t& room, double bytes);

}  // namespace kiln::serve

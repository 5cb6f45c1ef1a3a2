#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "kiln/array.h"
#include "support/system/file.h"

namespace kiln {

/// Reads a file that holds one tensor, in any format, unless it is too large for that.
Bytes read_tensor_file(const std::string& path);

bool is_npy(std::string_view bytes);

/// Decodes a .npy file, viewing its bytes where they are usable as they stand. `label` stands for
/// the file in messages.
Array decode_npy(const Bytes& bytes, std::string_view label);

/// Decodes a .npy file of `size` bytes one index of its first axis at a time, and gives nothing
/// after the last. `read` fills a buffer with the file's next bytes.
std::function<std::optional<Array>()> stream_npy(std::function<void(void*, size_t)> read,
                                                 uint64_t size, std::string label);

std::string encode_npy(const Array& array);

}  // namespace kiln

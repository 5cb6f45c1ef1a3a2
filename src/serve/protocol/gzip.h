#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::serve {

/// Takes zlib's format too. Throws Error if the bytes are damaged, or come to more than `limit`.
std::string gunzip(std::string_view bytes, int64_t limit);

/// The same for a message of gRPC's, if it is compressed.
std::string unpack_message(std::string message, int64_t limit);

}  // namespace kiln::serve

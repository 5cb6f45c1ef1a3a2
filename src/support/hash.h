#pragma once

#include <string>
#include <string_view>

namespace kiln {

constexpr size_t kHashLength = 32;

/// A 128-bit hash in hexadecimal digits. It guards against accidents, not against forgery.
std::string hash_of(std::string_view bytes);

}  // namespace kiln

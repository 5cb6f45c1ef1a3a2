#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln {

/// Passes over line breaks and padding. Nothing if any other character is not of the alphabet.
std::optional<std::string> decode_base64(std::string_view text);

/// With padding.
std::string encode_base64(std::string_view bytes);

}  // namespace kiln

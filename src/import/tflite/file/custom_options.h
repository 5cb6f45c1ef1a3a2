#pragma once

// The options of custom ops, which are FlexBuffers. Each function throws Error if they are damaged.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kiln::tflite {

/// An entry of a map. A boolean reads as 0 or 1. A missing entry is an Error without `fallback`.
double custom_number(std::string_view options, const char* key,
                     std::optional<double> fallback = {});

/// The same for an entry that must be a whole number from 0 to 2^31 - 1.
int64_t custom_count(std::string_view options, const char* key,
                     std::optional<double> fallback = {});

/// The serialised NodeDef of a Flex op.
std::string flex_node(std::string_view options);

}  // namespace kiln::tflite

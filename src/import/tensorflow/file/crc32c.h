#pragma once

#include <cstdint>
#include <string_view>

namespace kiln::tf {

/// Extends `crc`, the CRC-32C of some bytes, over the bytes that follow them.
uint32_t extend_crc32c(uint32_t crc, std::string_view bytes);

/// The form in which checkpoints store a CRC.
uint32_t mask_crc32c(uint32_t crc);

}  // namespace kiln::tf

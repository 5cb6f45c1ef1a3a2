// LevelDB has this function too, but does not export it.

#include "import/tensorflow/file/crc32c.h"

#include <array>
#include <bit>
#include <cstring>

namespace kiln::tf {
namespace {

/// Table k holds the remainder of each byte followed by k zero bytes.
constexpr auto kTables = [] {
  constexpr uint32_t kPolynomial = 0x82f63b78;
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) {
        remainder = (remainder >> 1) ^ ((remainder & 1) * kPolynomial);
      }
      table[byte] = remainder;
    }
  }
  return tables;
}();

}  // namespace

uint32_t extend_crc32c(uint32_t crc, std::string_view bytes) {
  crc = ~crc;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), sizeof word);
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) {
      crc ^= kTables[7 - i][(word >> (8 * i)) & 0xff];
    }
  }
  for (const unsigned char byte : bytes) {
    crc = (crc >> 8) ^ kTables[0][(crc ^ byte) & 0xff];
  }
  return ~crc;
}

uint32_t mask_crc32c(uint32_t crc) {
  return std::rotr(crc, 15) + 0xa282ead8;
}

}  // namespace kiln::tf

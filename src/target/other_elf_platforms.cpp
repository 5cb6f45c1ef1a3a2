#include <array>

#include "target/platform.h"

namespace kiln {

std::span<const Platform> other_elf_platforms() {
  static constexpr std::array<Platform, 0> kRows{};
  return kRows;
}

}  // namespace kiln

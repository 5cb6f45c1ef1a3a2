#include <array>

#include "target/platform.h"

namespace kiln {

std::span<const Platform> coff_and_mach_platforms() {
  static constexpr std::array<Platform, 0> kRows{};
  return kRows;
}

}  // namespace kiln

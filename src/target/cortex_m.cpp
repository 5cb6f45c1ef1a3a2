#include "target/cortex_m.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace kiln {
namespace {

struct Core {
  std::string_view name;
  /// LLVM's names for the instruction sets beyond those of the triple.
  std::array<std::string_view, 2> features;
  Platform platform;
};

/// One build of the runtime serves them all, for it uses only the M0's instructions and no floats.
constexpr Platform bare(std::string_view triple, std::string_view cpu) {
  return {"cortex-m", "", Architecture::CortexM, Platform::ObjectFormat::Elf, 4, triple, cpu};
}

// LLVM's cores come with their floating-point units, so those without one are generic. Its M7 has
// double precision, which many chips leave out.
// clang-format off
constexpr auto kCores = std::to_array<Core>({
    {"cortex-m0plus", {"strict-align"}, bare("thumbv6m--none-eabi", "cortex-m0plus")},
    {"cortex-m0plus+soft", {"strict-align"}, bare("thumbv6m--none-eabi", "cortex-m0plus")},
    {"cortex-m4", {"dsp", "vfp4d16sp"}, bare("thumbv7em--none-eabihf", "cortex-m4")},
    {"cortex-m4+softfp", {"dsp", "vfp4d16sp"}, bare("thumbv7em--none-eabi", "cortex-m4")},
    {"cortex-m4+soft", {"dsp"}, bare("thumbv7em--none-eabi", "generic")},
    {"cortex-m7", {"dsp", "fp-armv8d16sp"}, bare("thumbv7em--none-eabihf", "cortex-m4")},
    {"cortex-m7+softfp", {"dsp", "fp-armv8d16sp"}, bare("thumbv7em--none-eabi", "cortex-m4")},
    {"cortex-m7+soft", {"dsp"}, bare("thumbv7em--none-eabi", "generic")},
    {"cortex-m33", {"dsp", "fp-armv8d16sp"}, bare("thumbv8m.main--none-eabihf", "cortex-m33")},
    {"cortex-m33+softfp", {"dsp", "fp-armv8d16sp"}, bare("thumbv8m.main--none-eabi", "cortex-m33")},
    {"cortex-m33+soft", {"dsp"}, bare("thumbv8m.main--none-eabi", "generic")},
    {"cortex-m55", {"dsp", "mve.fp"}, bare("thumbv8.1m.main--none-eabihf", "cortex-m55")},
    {"cortex-m55+softfp", {"dsp", "mve.fp"}, bare("thumbv8.1m.main--none-eabi", "cortex-m55")},
    {"cortex-m55+soft", {"dsp"}, bare("thumbv8.1m.main--none-eabi", "generic")},
});
// clang-format on

}  // namespace

std::optional<Target> find_cortex_m(std::string_view name) {
  if (!name.starts_with("cortex-m")) {
    return std::nullopt;
  }
  const auto* core = std::ranges::find(kCores, name, &Core::name);
  if (core == kCores.end()) {
    fail(
        "unknown target '{}': expected cortex-m0plus, cortex-m4, cortex-m7, cortex-m33 or "
        "cortex-m55, and after any but the first perhaps +soft or +softfp\nhint: code for "
        "cortex-m0plus runs on every Cortex-M",
        name);
  }
  const bool has_floats = !core->features[1].empty();
  Target target{&core->platform,
                std::string(core->platform.plainest_cpu),
                {core->features.begin(), core->features.end() - (has_floats ? 0 : 1)}};
  const bool has_helium = target.has("mve.fp");
  // Without Helium, a vector is two registers.
  target.vector_bytes = has_helium ? 16 : 8;
  target.vector_registers = has_floats ? 128 / target.vector_bytes : 4;
  target.converts_halves = has_floats;
  target.has_masks = has_helium;
  target.is_small = true;
  target.aligns_elements = true;
  target.loads_per_cycle = 0.5;
  // All of its memory is as near as a cache.
  target.level1_bytes = target.level2_bytes = 1 << 28;
  return target;
}

}  // namespace kiln

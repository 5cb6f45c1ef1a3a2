#include "target/find_target.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "support/error.h"
#include "target/cortex_m.h"
#include "target/cpu_needs.h"

namespace kiln {
namespace {

using Features = llvm::StringMap<bool>;

/// Takes whole levels only, so that a library can check what it needs from a short list.
Target x86_target(const std::string& tuning, const Features& available) {
  Target target{&kLinuxOnX86, tuning};
  target.has_memory_operands = true;
  const auto take = [&](const std::vector<std::string_view>& level) {
    const bool has_all =
        std::ranges::all_of(level, [&](std::string_view name) { return available.lookup(name); });
    if (has_all) {
      target.features.insert(target.features.end(), level.begin(), level.end());
    }
    return has_all;
  };
  if (!take({"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"}) ||
      !take({"avx", "avx2", "fma", "bmi", "bmi2"})) {
    return target;
  }
  target.vector_bytes = 32;
  target.converts_halves = available.lookup("f16c");
  if (take({"avx512f", "avx512dq", "avx512cd", "avx512bw", "avx512vl"})) {
    target.vector_bytes = 64;
    target.vector_registers = 32;
    target.has_masks = true;
    target.weaves = true;
    target.has_estimates = true;
    // As measured on an Ice Lake Xeon, where shorter vectors load twice as often.
    target.loads_per_cycle = 1.2;
    target.level2_bytes = 1 << 20;
    take({"avx512vbmi"});
    if (take({"avx512vnni"}) && take({"avx512bf16"})) {
      take({"amx-tile", "amx-int8", "amx-bf16"});
    }
  } else {
    take({"avxvnni"});
  }
  return target;
}

/// A level's code is arranged for the first processor that had it. Under LLVM's generic timings,
/// int8 networks take up to 5% longer.
std::string tuning_for(const std::string& name) {
  if (name == "x86-64-v3") {
    return "haswell";
  }
  if (name == "x86-64-v4") {
    return "skylake-avx512";
  }
  return name.starts_with("x86-64") ? "generic" : name;
}

/// Each level has the features of those before it.
constexpr std::array<std::string_view, 3> kArmLevels{"dotprod", "i8mm", "bf16"};

/// `available` says which of those features the processor has.
Target arm_target(const std::string& tuning, const std::array<bool, 3>& available) {
  Target target{&kLinuxOnArm, tuning, {"neon"}};
  target.vector_registers = 32;
  target.converts_halves = true;
  target.has_lane_operands = true;
  target.zips = true;
  for (size_t level = 0; level < kArmLevels.size() && available[level]; ++level) {
    target.features.push_back(kArmLevels[level]);
  }
  return target;
}

Target armv7_target() {
  Target target{&kLinuxOnArmv7, "generic", {"neon"}};
  target.has_lane_operands = true;
  target.loads_per_cycle = 1;
  return target;
}

/// A vector is a pair of registers, which have at least 128 bits each. One pair holds the mask.
/// Without vectors, it is two of the plain registers.
Target riscv_target(bool has_vectors) {
  Target target{&kLinuxOnRiscV, "generic", {"m", "a", "f", "d", "c"}};
  target.vector_bytes = has_vectors ? 32 : 8;
  target.vector_registers = has_vectors ? 15 : 11;
  target.is_small = !has_vectors;
  target.groups_registers = has_vectors;
  target.aligns_elements = true;
  if (has_vectors) {
    target.features.emplace_back("v");
  }
  return target;
}

/// Planned for an engine on x86, which has the fewest registers and keeps one of them for itself.
Target webassembly_target(bool is_relaxed) {
  Target target{
      &kWebAssembly, "mvp", {"simd128", "bulk-memory", "nontrapping-fptoint", "sign-ext"}};
  target.vector_registers = 15;
  target.loads_first = true;
  if (is_relaxed) {
    target.features.emplace_back("relaxed-simd");
  }
  return target;
}

Target host_target() {
  const std::string cpu = llvm::sys::getHostCPUName().str();
#ifdef __x86_64__
  Features features = llvm::sys::getHostCPUFeatures();
  constexpr int kRequestPermission = 0x1023;
  features["amx-tile"] =
      features["amx-tile"] && syscall(SYS_arch_prctl, kRequestPermission, kTileState) == 0;
  Target target = x86_target(cpu, features);
#else
  // LLVM reads /proc/cpuinfo, which is missing in a chroot and foreign under an emulator.
  Target target = arm_target(
      cpu, {(getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0,
            (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0});
#endif
  const int64_t level1 = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  const int64_t level2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
  target.level1_bytes = level1 > 0 ? level1 : target.level1_bytes;
  target.level2_bytes = level2 > 0 ? level2 : target.level2_bytes;
  return target;
}

/// Plans as for `real`, and runs on this machine whatever instructions that has.
Target software_model(Target real) {
  const Target host = find_target("host").plainer();
  real.modelled_features = std::exchange(real.features, host.features);
  real.platform = host.platform;
  real.tuning = host.tuning;
  real.has_estimates = false;
  real.converts_halves = false;
  return real;
}

std::vector<const Platform*> platforms_of(std::string_view system) {
  std::vector<const Platform*> found;
  for (const std::span<const Platform> rows : {other_elf_platforms(), coff_and_mach_platforms()}) {
    for (const Platform& row : rows) {
      if (row.system == system) {
        found.push_back(&row);
      }
    }
  }
  return found;
}

/// The same processor under another system.
Target on_system(Target target, const std::vector<const Platform*>& rows, std::string_view name) {
  const auto row = std::ranges::find(rows, target.platform->architecture, &Platform::architecture);
  if (row == rows.end() || target.is_modelled()) {
    fail("kiln makes no libraries for {0} on the processor '{1}'\nhint: try --target {0}",
         rows.front()->system, name);
  }
  target.platform = *row;
  return target;
}

}  // namespace

Target find_target(const std::string& name) {
  constexpr std::string_view kModel = "model:";
  if (name.starts_with(kModel)) {
    Target real = find_target(name.substr(kModel.size()));
    if (real.platform != &kLinuxOnX86 || real.is_modelled()) {
      fail("the target '{}' is no software model; expected one such as model:sapphirerapids", name);
    }
    return software_model(std::move(real));
  }
  if (name == "host") {
    static const Target host = host_target();
    return host;
  }
  if (name == "wasm32" || name == "wasm32+relaxed") {
    return webassembly_target(name != "wasm32");
  }
  if (const std::optional<Target> core = find_cortex_m(name)) {
    return *core;
  }
  if (name == "armv7") {
    return armv7_target();
  }
  if (name == "riscv64" || name == "riscv64+v") {
    return riscv_target(name != "riscv64");
  }
  std::array<bool, kArmLevels.size()> levels{};
  if (name == "aarch64") {
    return arm_target("generic", levels);
  }
  for (size_t level = 0; level < levels.size(); ++level) {
    levels[level] = true;
    if (name == fmt::format("aarch64+{}", kArmLevels[level])) {
      return arm_target("generic", levels);
    }
  }
  if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) == llvm::X86::CK_None) {
    if (const auto cpu = llvm::AArch64::parseCpu(name); cpu && name != "generic") {
      const auto implied = cpu->getImpliedExtensions();
      return arm_target(cpu->Name.str(), {implied.test(llvm::AArch64::AEK_DOTPROD),
                                          implied.test(llvm::AArch64::AEK_I8MM),
                                          implied.test(llvm::AArch64::AEK_BF16)});
    }
    fail(
        "unknown target '{}': expected host, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, "
        "aarch64+dotprod, aarch64+i8mm, aarch64+bf16, armv7, riscv64, riscv64+v, cortex-m4 and its "
        "like, wasm32, "
        "wasm32+relaxed, a CPU such as znver3 or cortex-a76, or a system such as android, ios, "
        "macos, musl or windows",
        name);
  }
  llvm::SmallVector<llvm::StringRef> names;
  llvm::X86::getFeaturesForCPU(name, names);
  Features features;
  for (const llvm::StringRef feature : names) {
    features[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, true, features);
  }
  return x86_target(tuning_for(name), features);
}

std::vector<Target> find_targets(const std::string& names) {
  const auto [system, after_system] = llvm::StringRef(names).split(':');
  const std::vector<const Platform*> rows = platforms_of(system.trim());
  llvm::StringRef levels = rows.empty() ? llvm::StringRef(names) : after_system;
  for (const Platform* row : rows) {
    levels = levels.empty() ? llvm::StringRef(row->usual_levels) : levels;
  }
  llvm::SmallVector<llvm::StringRef> parts;
  levels.split(parts, ',');
  std::vector<Target> targets;
  for (const llvm::StringRef name : parts) {
    Target target = find_target(name.trim().str());
    if (!rows.empty()) {
      target = on_system(std::move(target), rows, name.trim());
    }
    if (!targets.empty() && target.platform != targets.front().platform) {
      fail("the targets '{}' and '{}' differ in architecture, so each needs a library of its own",
           parts.front().str(), name.str());
    }
    if (std::ranges::count(targets, target.features, &Target::features) == 0) {
      targets.push_back(std::move(target));
    }
  }
  std::ranges::stable_sort(targets, std::ranges::greater(),
                           [](const Target& target) { return target.features.size(); });
  return targets;
}

std::string describe_targets(const std::string& names) {
  std::string text;
  for (const Target& target : find_targets(names)) {
    text += fmt::format("{}{} {} {} {}", text.empty() ? "" : ", ", target.platform->name,
                        target.tuning, target.level1_bytes, target.level2_bytes);
    for (const std::string_view feature : target.features) {
      text += fmt::format(" {}", feature);
    }
    for (const std::string_view feature : target.modelled_features) {
      text += fmt::format(" model:{}", feature);
    }
  }
  return text;
}

}  // namespace kiln

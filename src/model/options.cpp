#include "kiln/options.h"

#include <sched.h>

#include <algorithm>
#include <set>

#include "library/tuning.h"
#include "support/error.h"
#include "support/numbers.h"
#include "support/system/cpu_quota.h"
#include "support/system/file.h"

namespace kiln {
namespace {

bool is_word(std::string_view text) {
  const auto is_letter = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
  };
  return !text.empty() && is_letter(text[0]) &&
         std::ranges::all_of(text, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

/// Text that is the same for the hardware threads of one core.
std::string core_of(int cpu) {
  try {
    const auto path = fmt::format("/sys/devices/system/cpu/cpu{}/topology/core_cpus_list", cpu);
    return std::string(read_file(path).view);
  } catch (const Error&) {
    return std::to_string(cpu);
  }
}

}  // namespace

Dimension Dimension::parse(std::string_view text) {
  if (text == "?") {
    return {};
  }
  if (const std::optional<int64_t> size = try_parse<int64_t>(text); size && *size >= kOpen) {
    return {.size = *size};
  }
  const size_t colon = text.find(':');
  Dimension open{.name = std::string(text.substr(0, colon))};
  if (colon != std::string_view::npos) {
    constexpr std::string_view kFromZero = "0..";
    std::string_view limit = text.substr(colon + 1);
    open.may_be_empty = limit.starts_with(kFromZero);
    limit.remove_prefix(open.may_be_empty ? kFromZero.size() : 0);
    if (!limit.empty() || !open.may_be_empty) {
      open.limit = try_parse<int64_t>(limit).value_or(0);
    }
  }
  if (!is_word(open.name) || open.limit.value_or(1) < 1) {
    fail(
        "'{}' is not a dimension; expected a size, ?, a name, or a name and a limit "
        "(batch:64, or batch:0..64 if it may be empty)",
        text);
  }
  return open;
}

std::string read_tuning(const std::string& path) {
  constexpr uint64_t kLargest = 16 << 20;
  const Bytes file = read_file(path, [&](uint64_t size) {
    if (size > kLargest) {
      fail("'{}' is not a tuning file: it is larger than {} bytes", path, kLargest);
    }
  });
  try {
    parse_tuning(file.view);
  } catch (const Error& error) {
    fail("cannot read '{}': {}", path, error.what());
  }
  return std::string(file.view);
}

int available_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) {
    return 1;
  }
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) {
      cores.insert(core_of(cpu));
    }
  }
  const int64_t count = std::ssize(cores);
  return static_cast<int>(std::clamp<int64_t>(cpu_quota().value_or(count), 1, count));
}

}  // namespace kiln

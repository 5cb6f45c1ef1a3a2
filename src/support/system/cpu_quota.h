#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace kiln {

/// The whole processors, rounded up, that the tightest quota on this process amounts to. It looks
/// at its control groups of version 1 and 2, and at all above them. `root` stands for "/".
std::optional<int64_t> cpu_quota(const std::string& root = "");

}  // namespace kiln

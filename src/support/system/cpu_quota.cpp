#include "support/system/cpu_quota.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "support/integers.h"
#include "support/numbers.h"

namespace kiln {
namespace {

using Words = std::vector<std::string>;

Words words_of(std::istream&& text) {  // NOLINT(*-rvalue-reference-param-not-moved)
  return {std::istream_iterator<std::string>(text), {}};
}

bool lists_cpu(const std::string& controllers) {
  return ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

/// The process's group in one version's hierarchy. Each line reads "NUMBER:CONTROLLERS:PATH".
std::optional<std::string> own_group(const std::string& root, bool is_version_2) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(file, number, ':') &&
                                              std::getline(file, controllers, ':') &&
                                              std::getline(file, path);) {
    if (is_version_2 ? controllers.empty() : lists_cpu(controllers)) {
      return path;
    }
  }
  return std::nullopt;
}

/// Without a quota, version 2 says "max" and version 1 says -1.
std::optional<int64_t> quota_in(const std::string& folder, bool is_version_2) {
  Words words = words_of(std::ifstream(folder + (is_version_2 ? "/cpu.max" : "/cpu.cfs_quota_us")));
  if (!is_version_2) {
    std::ranges::move(words_of(std::ifstream(folder + "/cpu.cfs_period_us")),
                      std::back_inserter(words));
  }
  words.resize(2);
  const int64_t quota = try_parse<int64_t>(words[0]).value_or(0);
  const int64_t period = try_parse<int64_t>(words[1]).value_or(0);
  return quota > 0 && period > 0 ? std::optional(ceil_div(quota, period)) : std::nullopt;
}

}  // namespace

std::optional<int64_t> cpu_quota(const std::string& root) {
  std::optional<int64_t> tightest;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // "36 35 98:0 TOP_GROUP MOUNT_POINT OPTIONS [TAG...] - TYPE SOURCE CONTROLLERS"
    const Words words = words_of(std::istringstream(line));
    if (words.size() < 10) {
      continue;
    }
    const std::string& type = words[words.size() - 3];
    const bool is_version_2 = type == "cgroup2";
    if (!is_version_2 && (type != "cgroup" || !lists_cpu(words.back()))) {
      continue;
    }
    // A container sees only the part of the hierarchy that starts at its own group.
    const std::string top = words[3] == "/" ? "" : words[3];
    std::string group = own_group(root, is_version_2).value_or("");
    group = (group + "/").starts_with(top + "/") ? group.substr(top.size()) : "";
    group.insert(0, "/");
    for (size_t end = group.size(); end != 0 && end != std::string::npos;
         end = group.rfind('/', end - 1)) {
      const std::string folder = root + words[4] + group.substr(0, end);
      if (const std::optional<int64_t> quota = quota_in(folder, is_version_2)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
    }
  }
  return tightest;
}

}  // namespace kiln

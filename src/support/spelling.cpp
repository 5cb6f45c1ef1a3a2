#include "support/spelling.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "support/ascii.h"

namespace kiln {
namespace {

/// In lower case, and without the ":0" that a tensor's name may leave out.
std::string plain(std::string_view name) {
  return to_lower(name.substr(0, name.size() - (name.ends_with(":0") ? 2 : 0)));
}

/// Swapping two neighbours counts as one edit.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

/// Users often leave out a scope or an ending, so a part of a candidate is one edit from it.
size_t distance(std::string_view name, std::string_view candidate) {
  constexpr size_t kCompared = 100;
  constexpr size_t kShortestPart = 3;
  const std::string wanted = plain(name);
  const std::string whole = plain(candidate);
  if (wanted != whole && wanted.size() >= kShortestPart && whole.find(wanted) != whole.npos) {
    return 1;
  }
  const std::string last_part = whole.substr(whole.rfind('/') + 1);
  return std::min(edit_distance(wanted.substr(0, kCompared), whole.substr(0, kCompared)),
                  1 + edit_distance(wanted.substr(0, kCompared), last_part.substr(0, kCompared)));
}

}  // namespace

std::vector<std::string> closest_names(std::string_view name, const std::vector<std::string>& known,
                                       size_t count) {
  std::vector<std::tuple<size_t, size_t, std::string_view>> ranked;
  ranked.reserve(known.size());
  for (const std::string& candidate : known) {
    ranked.emplace_back(distance(name, candidate), candidate.size(), candidate);
  }
  std::ranges::sort(ranked);
  std::vector<std::string> closest;
  for (size_t i = 0; i < std::min(count, ranked.size()); ++i) {
    closest.emplace_back(std::get<std::string_view>(ranked[i]));
  }
  return closest;
}

std::string did_you_mean(std::string_view name, const std::vector<std::string>& known) {
  const std::vector<std::string> closest = closest_names(name, known, 1);
  if (closest.empty() || distance(name, closest[0]) > (plain(name).size() + 1) / 3) {
    return "";
  }
  return "\nhint: did you mean '" + closest[0] + "'?";
}

}  // namespace kiln

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kiln::plan {

/// Decisions that the planner otherwise makes by itself. Tests force each in turn, as "name=value".
/// A forced value is ignored where it cannot apply.
struct Choices {
  /// 0 puts every op in a kernel of its own.
  std::optional<int> fuse;
  /// 0 copies into concatenations and pads instead of computing their parts in place.
  std::optional<int> place;
  /// 0 keeps the copies before updates and at the end of a loop's body.
  std::optional<int> in_place;
  /// The rows of a band where layers are interleaved, or 0 to run each layer whole.
  std::optional<int> bands;
  /// 1 gives every kernel that can be split to the thread team, and 0 none.
  std::optional<int> parallel;
  /// The output tile of Winograd's algorithm, 2 or 4, or 0 for direct convolution.
  std::optional<int> winograd;
  /// The register tile of contractions and windows.
  std::optional<int> rows;
  std::optional<int> vectors;
  /// 1 ends register tiles at the end of each image line, and 0 lets them run on.
  std::optional<int> lines;
  /// The register tiles in a cache block.
  std::optional<int> block;
  /// 1 gives each column two lanes wherever that can be done, and 0 nowhere.
  std::optional<int> paired;
  /// 0 takes narrow pixels of integers one at a time.
  std::optional<int> folded;
  /// 1 stages every product that the tile unit or bfloat16 could do, and 0 none.
  std::optional<int> staged;
  /// 1 skips the zeros of every product that has any to skip, and 0 of none.
  std::optional<int> sparse;
  /// The percentage of the second-level cache that bands are planned for.
  std::optional<int> cache;

  bool operator==(const Choices&) const = default;
};

using LayerChoices = std::map<std::string, Choices>;

/// Throws Error on an unknown name or a value out of range.
Choices parse_choices(const std::vector<std::string>& settings);

/// The names and values of those that are made.
std::vector<std::pair<std::string_view, int>> list_choices(const Choices& choices);

/// `first`, and `second` wherever that makes no choice.
Choices combined(Choices first, const Choices& second);

}  // namespace kiln::plan

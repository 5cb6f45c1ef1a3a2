#pragma once

// The file that `kiln tune` writes. docs/tuning.md describes it.

#include <string>
#include <string_view>
#include <vector>

#include "plan/choices.h"
#include "target/target.h"

namespace kiln {

struct Tuning {
  /// The instruction sets that were timed, as `instructions_of` names them.
  std::string instructions;
  plan::Choices plan;
  plan::LayerChoices layers;

  bool suits(const Target& target) const;
};

/// A kernel, and what else could be tried for it, the most promising first.
struct TunableLayer {
  /// Empty if there is nothing to choose.
  std::string key;
  std::vector<plan::Choices> alternatives;
};

std::string instructions_of(const Target& target);

/// Throws Error if the text is not such a file, or is of a later version.
Tuning parse_tuning(std::string_view text);
std::string to_string(const Tuning& tuning);

/// Throws Error unless it suits one of the targets.
void require_made_for(const Tuning& tuning, const std::vector<Target>& targets);

}  // namespace kiln

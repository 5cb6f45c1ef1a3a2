#pragma once

#include <optional>

#include "graph/builder.h"
#include "plan/choices.h"
#include "target/target.h"

namespace kiln::plan {

class WeightLayouts;

struct Options {
  Target target;
  /// Keeps weights as narrow as their values allow, avoids algorithms that enlarge them, and makes
  /// the arena small.
  bool favours_size = false;
  Choices choices;
  /// Computes the tables and converted weights that legalising adds.
  Folder folder = nullptr;
  /// What this plan has in common with those of other signatures, if there are any.
  WeightLayouts* layouts = nullptr;
  /// Where size is favoured, the bytes of temporaries that may be live at once. Bands are then as
  /// few and as tall as that allows. If it is out of reach, the plan comes as close as it can.
  std::optional<int64_t> live_bytes_goal;
  /// Of every buffer. The plans of one library must agree on it, since they share their state.
  int64_t alignment = 64;
  /// Whether the operands of Float32 products may be rounded to bfloat16.
  bool allows_bfloat16 = false;
  /// Choices for single layers, by `layer_key`. Those of `choices` come first.
  const LayerChoices* layers = nullptr;

  /// Whether each thread may have buffers of its own.
  bool may_share() const { return !favours_size && choices.parallel != 0; }
};

}  // namespace kiln::plan

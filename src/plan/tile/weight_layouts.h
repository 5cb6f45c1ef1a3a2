#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "plan/ir/plan.h"
#include "plan/options.h"
#include "support/array_pool.h"
#include "support/function_ref.h"

namespace kiln::plan {

/// Makes the plans of several signatures pack equal weights alike, so that they need one copy. The
/// product with the largest result chooses the layout, since it gains most from its tile.
class WeightLayouts {
 public:
  /// Given `panel_bytes`, all panels have that width instead, so that the plans for targets with
  /// different vectors agree as well.
  explicit WeightLayouts(std::optional<int> panel_bytes) : panel_bytes_(panel_bytes) {}

  /// Has `tile` tile a Contraction, under options that force the agreed layout if there is one.
  void tile_alike(const Kernel& kernel, const Plan& plan, const Options& options,
                  FunctionRef<void(const Options&)> tile);

  /// Whether a layout changed after a plan had taken it, so that planning should be repeated.
  bool has_changed() const { return has_changed_; }

  /// The weights that the plans have packed so far.
  ArrayPool& packed() { return packed_; }

 private:
  struct Layout {
    int64_t result_size;
    Choices choices;
  };

  std::optional<int> panel_bytes_;
  /// By the hash of the weights, the columns of the product, and whether size is favoured.
  std::map<std::tuple<size_t, int64_t, bool>, Layout> layouts_;
  ArrayPool packed_;
  bool has_changed_ = false;
};

}  // namespace kiln::plan

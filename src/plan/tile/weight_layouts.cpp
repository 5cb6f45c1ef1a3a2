#include "plan/tile/weight_layouts.h"

#include <string_view>

namespace kiln::plan {

void WeightLayouts::tile_alike(const Kernel& kernel, const Plan& plan, const Options& options,
                               FunctionRef<void(const Options&)> tile) {
  const Buffer& buffer = plan.buffers[kernel.inputs[1].buffer];
  const std::string_view weights(reinterpret_cast<const char*>(buffer.content.data()),
                                 buffer.content.byte_size());
  // Small weights cost little to repeat, and their products depend most on the right tile.
  const bool is_worth_sharing =
      options.favours_size || std::ssize(weights) > options.target.level1_bytes;
  if (buffer.kind != Buffer::Kind::Weights || !is_worth_sharing) {
    tile(options);
    return;
  }
  Options forced = options;
  if (panel_bytes_) {
    forced.choices.vectors = *panel_bytes_ / options.target.vector_bytes;
    tile(forced);
    return;
  }
  const std::tuple key{std::hash<std::string_view>()(weights),
                       estimate(kernel.outputs[0].shape.back()), options.favours_size};
  const int64_t result_size = estimate(kernel.outputs[0].size());
  const auto known = layouts_.find(key);
  if (known != layouts_.end() && known->second.result_size >= result_size) {
    forced.choices = combined(options.choices, known->second.choices);
    tile(forced);
    return;
  }
  tile(options);
  const Tiling& tiling = kernel.tiling;
  const Layout chosen{result_size,
                      {.winograd = tiling.edge,
                       .vectors = tiling.vectors,
                       .paired = tiling.is_paired ? 1 : 0,
                       .staged = kernel.algorithm == Algorithm::Staged ? 1 : 0,
                       .sparse = tiling.skips_zeros ? 1 : 0}};
  has_changed_ =
      has_changed_ || (known != layouts_.end() && chosen.choices != known->second.choices);
  layouts_[key] = chosen;
}

}  // namespace kiln::plan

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
    forced.choices.winograd = known->second.winograd_edge;
    forced.choices.vectors = known->second.vectors;
    tile(forced);
    return;
  }
  tile(options);
  const Layout chosen{result_size, kernel.tiling.edge, kernel.tiling.vectors};
  if (known != layouts_.end()) {
    has_changed_ = has_changed_ || chosen.winograd_edge != known->second.winograd_edge ||
                   chosen.vectors != known->second.vectors;
  }
  layouts_[key] = chosen;
}

}  // namespace kiln::plan

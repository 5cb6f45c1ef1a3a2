#include "plan/tile/tile.h"

#include <algorithm>

#include "plan/ir/timeline.h"
#include "plan/tile/alternatives.h"
#include "plan/tile/delicate_values.h"
#include "plan/tile/fold_pixels.h"
#include "plan/tile/product_views.h"
#include "plan/tile/register_tile.h"
#include "plan/tile/share_tables.h"
#include "plan/tile/tile_contraction.h"
#include "plan/tile/tile_narrow_product.h"
#include "plan/tile/tile_window.h"
#include "plan/tile/weight_layouts.h"
#include "support/integers.h"
#include "support/interrupt.h"

namespace kiln::plan {
namespace {

void tile_map(Kernel& kernel) {
  if (kernel.anchor != nullptr) {
    return;
  }
  const int rank = merge_axes(result_views(kernel), 0, kernel.outputs[0].rank());
  if (kernel.epilogue.loads.size() != 1 || kernel.epilogue.loads[0].has_dense_rows()) {
    return;
  }
  // The axis along which the source is dense goes beside the last, so that the two are turned.
  const std::vector<Dim>& strides = kernel.epilogue.loads[0].strides;
  if (const auto dense = static_cast<int>(std::ranges::find(strides, 1) - strides.begin());
      dense < rank - 2 && strides.back() != 0) {
    for (View* view : result_views(kernel)) {
      *view = with_axis_moved(*view, dense, rank - 2);
    }
  }
}

/// Returns the number of elements that are read.
Dim tile_reduce(Kernel& kernel) {
  const std::vector<int>& reduced = kernel.anchor->as<op::Reduce>()->axes;
  const Shape& shape = kernel.anchor->inputs[0].shape();
  const int rank = static_cast<int>(shape.size());
  std::vector<int> order;
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_reduced = std::ranges::count(reduced, axis) > 0;
    kernel.tiling.along_reduced = shape[axis] == 1 ? kernel.tiling.along_reduced : is_reduced;
    if (!is_reduced) {
      order.push_back(axis);
    }
  }
  const int kept = static_cast<int>(order.size());
  order.insert(order.end(), reduced.begin(), reduced.end());

  // The extents need a view even if the prologue loads nothing.
  kernel.inputs = {broadcast(dense_view(kernel.outputs[0].buffer, DType::Bool, {}), shape)};
  std::vector<View*> sources{kernel.inputs.data()};
  for (View& load : kernel.prologue.loads) {
    sources.push_back(&load);
  }
  std::vector<View*> all = sources;
  for (View* view : result_views(kernel)) {
    all.push_back(view);
  }
  for (View* view : all) {
    *view = transposed(*view, order);
  }
  for (View* view : result_views(kernel)) {
    view->shape.resize(kept);
    view->strides.resize(kept);
  }
  merge_axes(sources, kept, rank - kept);
  merge_axes(all, 0, kept);
  return product(shape);
}

void tile_rows(Kernel& kernel) {
  std::vector<View*> views = result_views(kernel);
  views.push_back(kernel.inputs.data());
  merge_axes(views, 0, kernel.outputs[0].rank() - 1);
}

/// Both products take the tile that suits the second, whose columns are few.
void tile_attention(Kernel& kernel, const Options& options) {
  constexpr int64_t kMostRows = 192;
  constexpr int64_t kLeastTasks = 8;
  Tiling& tiling = kernel.tiling;
  const Shape& shape = kernel.outputs[0].shape;
  const int64_t rows = estimate(shape.end()[-2]);
  tiling.multiply = options.target.multiply_for(DType::Float32);
  const int64_t vectors =
      std::max<int64_t>(ceil_div(shape.back().value(), tiling.multiply.lanes), 2);
  const RegisterTile tile =
      choose_register_tile({1, rows, 0, vectors, 64, 14}, tiling.multiply, options);
  // Every tile is computed whole, so they are made even.
  tiling.rows = static_cast<int>(ceil_div(rows, ceil_div(rows, tile.rows)));
  tiling.vectors = tile.vectors;
  // Each block reads all the keys and values, so blocks are tall if that leaves work for threads.
  const int64_t matrices = estimate(product(std::span(shape).first(shape.size() - 2)));
  const int64_t blocks = std::max(ceil_div(rows, kMostRows), ceil_div(kLeastTasks, matrices));
  const int64_t height = shape.end()[-2].is_constant() ? ceil_div(rows, blocks) : kMostRows / 2;
  tiling.block =
      std::min<int64_t>(options.choices.block.value_or(ceil_div(height, tiling.rows)), kMostRows);
}

Options options_for(const Kernel& kernel, Options options, bool is_delicate) {
  if (is_delicate) {
    options.choices.staged = 0;
  }
  if (options.layers != nullptr) {
    if (const auto tuned = options.layers->find(layer_key(kernel));
        tuned != options.layers->end()) {
      options.choices = combined(options.choices, tuned->second);
    }
  }
  return options;
}

void tile_kernel(Kernel& kernel, Plan& plan, const Options& options, PackedWeights& packed) {
  const int64_t lanes = options.target.vector_bytes / 4;
  const int64_t size = estimate(kernel.outputs[0].size());
  // Most of a rescaling's terms are done on narrowed values, four vectors at a time.
  const int64_t terms =
      std::ssize(kernel.epilogue.terms) / (size_of(kernel.outputs[0].dtype) == 1 ? 3 : 1);
  // Roughly, the vector operations that the kernel takes.
  int64_t work = size / lanes * (terms + 2);
  bool can_split = true;
  switch (kernel.algorithm) {
    case Algorithm::Map:
      tile_map(kernel);
      work += is_transposing(kernel) ? size : 0;
      break;
    case Algorithm::Reduce:
      work += estimate(tile_reduce(kernel)) / lanes * (kernel.prologue.terms.size() + 1);
      break;
    case Algorithm::Softmax:
    case Algorithm::LayerNorm:
      tile_rows(kernel);
      work += size / lanes * 12;
      break;
    case Algorithm::Window:
      work += size * tile_window(kernel, plan, options) / lanes / (kernel.tiling.is_packed ? 2 : 1);
      break;
    case Algorithm::Contraction: {
      // With few rows, reading the weights takes longer than multiplying by them.
      const int64_t multiply_adds = size * estimate(product(depth_of(kernel)));
      const int depth = options.target.multiply_for(kernel.inputs[1].dtype).depth;
      work += std::max(multiply_adds, 4 * estimate(kernel.inputs[1].size())) / lanes / depth / 2;
      const auto tile_product = [&](const Options& chosen) {
        tile_contraction(kernel, plan, chosen, packed);
      };
      options.layouts != nullptr ? options.layouts->tile_alike(kernel, plan, options, tile_product)
                                 : tile_product(options);
      break;
    }
    case Algorithm::Attention:
      tile_attention(kernel, options);
      work += size * estimate(kernel.inputs[1].shape.back()) / lanes;
      break;
    case Algorithm::Narrow:
      tile_rows(kernel);
      tile_narrow_product(kernel, options);
      work += std::max(size * estimate(kernel.inputs[0].shape.back()) / 8,
                       estimate(kernel.inputs[1].bytes())) /
              lanes;
      break;
    case Algorithm::Dots:
      work += (size * estimate(product(depth_of(kernel)))) / lanes;
      broadcast_over_batch(kernel);
      kernel.inputs[1] = with_axis_moved(kernel.inputs[1], kernel.inputs[1].rank() - 1,
                                         kernel.inputs[1].rank() - 2);
      break;
    case Algorithm::Fill:
      for (View& output : kernel.outputs) {
        merge_axes({&output}, 0, output.rank());
      }
      can_split = false;
      break;
    default:
      can_split = kernel.algorithm == Algorithm::TopK;
  }
  // Below this, handing out the work costs about as much as it saves.
  constexpr int64_t kWorthSplitting = 12000;
  kernel.is_parallel = can_split && options.choices.parallel.value_or(work >= kWorthSplitting) != 0;
}

/// Weights that fit the second-level cache are still there when the steps come round again, and
/// fetching them ahead would only take time.
void drop_needless_prefetches(Steps& steps, const Target& target) {
  int64_t bytes = 0;
  std::vector<Kernel*> kernels;
  for_each_list(steps, [&](Steps& list) {
    for (Step& step : list) {
      if (auto* kernel = std::get_if<Kernel>(&step.action);
          kernel != nullptr && kernel->tiling.is_packed) {
        bytes += estimate(kernel->inputs[1].bytes());
        kernels.push_back(kernel);
      }
    }
  });
  for (Kernel* kernel : kernels) {
    kernel->tiling.prefetching_tiles *= bytes <= target.level2_bytes * 2 / 3 ? 0 : 1;
  }
}

}  // namespace

void tile(Plan& plan, const Options& options) {
  PackedWeights packed;
  const bool has_bfloat16 = options.target.find_multiply(DType::BFloat16) != nullptr;
  const auto delicate =
      has_bfloat16 ? find_delicate_values(plan.graph) : std::unordered_set<const Node*>();
  for_each_list(plan.steps, [&](Steps& steps) {
    for (Step& step : steps) {
      if (auto* kernel = std::get_if<Kernel>(&step.action)) {
        stop_if_interrupted();
        fold_pixels(*kernel, plan, options);
        tile_kernel(*kernel, plan, options_for(*kernel, options, delicate.contains(kernel->anchor)),
                    packed);
      } else if (auto* loop = std::get_if<Repeat>(&step.action)) {
        drop_needless_prefetches(loop->body, plan.target);
      }
    }
  });
  drop_needless_prefetches(plan.steps, plan.target);
  share_tables(plan, packed);
}

}  // namespace kiln::plan

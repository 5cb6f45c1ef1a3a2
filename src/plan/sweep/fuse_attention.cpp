#include "plan/sweep/fuse_attention.h"

#include <algorithm>
#include <set>

#include "plan/ir/timeline.h"
#include "plan/sweep/attention_kernel.h"
#include "plan/tile/product_views.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

/// How many views of each buffer the steps and the outputs have.
std::vector<int> count_views(Plan& plan) {
  std::vector<int> counts(plan.buffers.size());
  for_each_list(plan.steps, [&](Steps& steps) {
    for (Step& step : steps) {
      for (const View* view : views_of(step)) {
        ++counts[view->buffer];
      }
    }
  });
  for (const Port& output : plan.outputs) {
    ++counts[output.view.buffer];
  }
  return counts;
}

bool is_matmul(const Kernel& kernel) {
  return kernel.anchor != nullptr && kernel.anchor->is<op::MatMul>();
}

/// The views that have a row for each row of the kernel's result.
std::vector<View*> row_views(Kernel& kernel) {
  std::vector<View*> views = result_views(kernel);
  if (kernel.anchor != nullptr) {
    views.push_back(kernel.inputs.data());
  }
  return views;
}

Shape with_last(Shape shape, const Dim& extent) {
  shape.push_back(extent);
  return shape;
}

/// Gives the kernel's views these leading axes: the batch, and then the queries.
bool respell(Kernel& kernel, const Shape& rows) {
  const Shape own = kernel.outputs[0].shape;
  if (is_matmul(kernel)) {
    broadcast_over_batch(kernel);
    View& right = kernel.inputs[1];
    Shape shape = with_last(rows, right.shape.back());
    shape.end()[-2] = right.shape.end()[-2];
    const std::optional<View> view =
        own.end()[-2] == rows.back() ? reshaped(right, shape) : std::nullopt;
    if (!view) {
      return false;
    }
    right = *view;
  }
  return std::ranges::all_of(row_views(kernel), [&](View* view) {
    const Shape shape = with_last(rows, view->shape.back());
    const std::optional<View> other =
        view->size() == product(shape) ? reshaped(*view, shape) : std::nullopt;
    *view = other.value_or(*view);
    return other.has_value();
  });
}

/// A block takes `extent` indices along `axis`, one along each axis before it, and all the rest.
struct Block {
  int axis;
  int64_t extent;
};

/// The largest block of at most `most` rows. Nothing if one block would hold them all.
std::optional<Block> choose_block(const Shape& rows, int64_t most) {
  for (int axis = static_cast<int>(rows.size()) - 1; axis >= 0; --axis) {
    const int64_t extent = estimate(rows[axis]);
    if (extent > most) {
      // Equal blocks have a constant size, for which better tiles can be chosen.
      for (int64_t part = most; 2 * part > most && rows[axis].is_constant(); --part) {
        if (extent % part == 0) {
          return Block{axis, part};
        }
      }
      return Block{axis, ceil_div(extent, ceil_div(extent, most))};
    }
    most /= extent;
  }
  return std::nullopt;
}

class Fuser {
 public:
  Fuser(Plan& plan, const Options& options)
      : plan_(plan), options_(options), touches_(count_views(plan)) {}

  void rewrite(Steps& steps) {
    std::vector<bool> is_moved(steps.size());
    for (size_t first = 0; first < steps.size(); ++first) {
      const std::vector<size_t> chain = find_chain(steps, first);
      if (std::optional<Step> fused = fuse(steps, chain)) {
        std::ranges::for_each(chain, [&](size_t i) { is_moved[i] = i != chain.back(); });
        steps[chain.back()] = std::move(*fused);
        first = chain.back();
      }
    }
    Steps result;
    for (size_t i = 0; i < steps.size(); ++i) {
      if (!is_moved[i]) {
        result.push_back(std::move(steps[i]));
      }
    }
    steps = std::move(result);
  }

 private:
  /// Whether `reader` alone reads all that `writer` stores, each row for its own row.
  bool continues(const Kernel& writer, Kernel& reader) const {
    const View& scores = writer.outputs[0];
    const bool is_by_rows = is_matmul(reader) || reader.algorithm == Algorithm::Softmax ||
                            (reader.algorithm == Algorithm::Map && reader.anchor == nullptr);
    if (!is_by_rows || reader.is_back_edge || reader.outputs[0].rank() < 2) {
      return false;
    }
    const auto reads = std::ranges::count_if(row_views(reader), [&](const View* view) {
      return view->buffer == scores.buffer && view->dtype == scores.dtype && view->is_dense() &&
             view->offset == 0 && view->size() == scores.size() &&
             view->shape.back() == scores.shape.back();
    });
    const Buffer& buffer = plan_.buffers[scores.buffer];
    const bool is_scratch =
        buffer.kind == Buffer::Kind::Temporary || buffer.kind == Buffer::Kind::Growing;
    return is_scratch && !buffer.is_resized && scores.is_dense() && scores.offset == 0 &&
           touches_[scores.buffer] == reads + 1 && reads > 0;
  }

  /// The positions of the kernels from one product to the next, if a softmax is among them and all
  /// can wait until the last one's turn.
  std::vector<size_t> find_chain(Steps& steps, size_t first) const {
    // Room for the projection of the values, which may come in between.
    constexpr size_t kFurthest = 24;
    const auto* last = std::get_if<Kernel>(&steps[first].action);
    if (last == nullptr || !is_matmul(*last)) {
      return {};
    }
    std::vector<size_t> chain;
    std::set<int> used;
    const auto take = [&](size_t position) {
      chain.push_back(position);
      std::ranges::for_each(views_of(steps[position]),
                            [&](const View* view) { used.insert(view->buffer); });
    };
    take(first);
    bool has_softmax = false;
    for (size_t i = first + 1; i < std::min(steps.size(), first + kFurthest); ++i) {
      auto* kernel = std::get_if<Kernel>(&steps[i].action);
      if (kernel == nullptr) {
        break;
      }
      if (continues(*last, *kernel)) {
        take(i);
        last = kernel;
        has_softmax = has_softmax || kernel->algorithm == Algorithm::Softmax;
        if (is_matmul(*kernel)) {
          return has_softmax ? chain : std::vector<size_t>{};
        }
      } else if (std::ranges::any_of(kernel->outputs, [&](const View& output) {
                   return used.contains(output.buffer);
                 })) {
        break;
      }
    }
    return {};
  }

  std::optional<Step> fuse(const Steps& steps, const std::vector<size_t>& chain) {
    std::vector<Kernel> kernels;
    Shape rows;
    for (const size_t position : chain) {
      const Shape& shape =
          kernels.emplace_back(std::get<Kernel>(steps[position].action)).outputs[0].shape;
      rows = shape.size() > rows.size() + 1 ? Shape(shape.begin(), shape.end() - 1) : rows;
    }
    if (kernels.empty() || kernels[0].outputs[0].size() == 0 ||
        !std::ranges::all_of(kernels, [&](Kernel& kernel) { return respell(kernel, rows); })) {
      return std::nullopt;
    }
    if (!options_.favours_size && !options_.choices.bands) {
      if (std::optional<Kernel> kernel = as_attention(kernels)) {
        return Step{std::move(*kernel)};
      }
    }
    // The scores before and after the softmax share the cache with the keys and values.
    constexpr int64_t kFewestRows = 24;
    const View& scores = kernels[0].outputs[0];
    const int64_t row_bytes = estimate(scores.shape.back()) * size_of(scores.dtype);
    const int64_t fitting = options_.target.level2_bytes / 4 / row_bytes;
    const std::optional<Block> block =
        choose_block(rows, options_.choices.bands.value_or(std::max(fitting, kFewestRows)));
    if (!block) {
      return std::nullopt;
    }
    return Step{sweep_over(std::move(kernels), rows, *block)};
  }

  Sweep sweep_over(std::vector<Kernel> kernels, const Shape& rows, const Block& block) {
    Shape counts(rows.begin(), rows.begin() + block.axis);
    counts.push_back(ceil_div(rows[block.axis], block.extent));
    Sweep sweep{plan_.new_symbol("block", {0, Bounds::kNone}), product(counts)};
    sweep.kept = {kernels.back().outputs[0]};

    std::vector<Dim> starts(rows.size() + 1);
    Shape extents = rows;
    Dim rest = sweep.index;
    for (int axis = block.axis; axis >= 0; --axis) {
      starts[axis] = axis == 0 ? rest : floor_mod(rest, counts[axis]);
      rest = floor_div(rest, counts[axis]);
      extents[axis] = 1;
    }
    starts[block.axis] = starts[block.axis] * block.extent;
    extents[block.axis] = block.extent;
    const Dim most_rows = product(extents);
    if (floor_mod(rows[block.axis], block.extent) != 0) {
      extents[block.axis] = plan_.new_symbol("rows", {0, block.extent});
      sweep.body.push_back({AssignDims{
          {extents[block.axis]}, {min(rows[block.axis] - starts[block.axis], block.extent)}}});
    }

    std::set<int> inner;
    for (Kernel& kernel : kernels) {
      if (&kernel != &kernels.back()) {
        const View& scores = kernel.outputs[0];
        inner.insert(scores.buffer);
        plan_.buffers[scores.buffer] =
            make_temporary(most_rows * scores.shape.back() * size_of(scores.dtype));
      }
      for (View* view : row_views(kernel)) {
        const Shape shape = with_last(extents, view->shape.back());
        *view = inner.contains(view->buffer) ? dense_view(view->buffer, view->dtype, shape)
                                             : sliced(*view, starts, shape);
      }
      if (is_matmul(kernel)) {
        View& right = kernel.inputs[1];
        std::vector<Dim> corner = starts;
        corner.end()[-2] = 0;
        Shape shape = with_last(extents, right.shape.back());
        shape.end()[-2] = right.shape.end()[-2];
        right = sliced(right, corner, shape);
      }
      sweep.body.push_back({std::move(kernel)});
    }
    return sweep;
  }

  Plan& plan_;
  const Options& options_;
  std::vector<int> touches_;
};

}  // namespace

void fuse_attention(Plan& plan, const Options& options) {
  Fuser fuser(plan, options);
  for_each_list(plan.steps, [&](Steps& steps) { fuser.rewrite(steps); });
}

}  // namespace kiln::plan

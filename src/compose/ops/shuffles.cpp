#include "compose/ops/shuffles.h"

#include "support/integers.h"

namespace kiln {
namespace {

/// The operands of a move between space and batch, checked against each other.
struct Blocks {
  Blocks(Builder& b, Value x, Value block, Value edges)
      : sizes(b.require_integers(block, "the block shape")),
        axes(static_cast<int>(sizes.size())),
        count(element_count(sizes)),
        before(x.rank()),
        after(x.rank()) {
    const std::vector<Dim> amounts = b.to_dims(edges, {.lower = 0});
    if (count == 0 || axes >= x.rank() || amounts.size() != 2 * sizes.size()) {
      fail("the block shape {} and edges of shape {} do not suit a tensor of shape {}",
           list_string(sizes), shape_string(edges.shape()), shape_string(x.shape()));
    }
    for (size_t i = 0; i < sizes.size(); ++i) {
      before[i + 1] = amounts[2 * i];
      after[i + 1] = amounts[(2 * i) + 1];
    }
  }

  std::vector<int64_t> sizes;
  int axes;
  int64_t count;
  /// Padding or cropping, for every axis of the tensor.
  std::vector<Dim> before;
  std::vector<Dim> after;
};

Dim divide_exactly(Builder& b, const Dim& extent, const Dim& block) {
  Dim quotient = floor_div(extent, block);
  b.require_equal(quotient * block, extent, "whole blocks and the extent that they divide");
  return quotient;
}

void check_image(Value x, int64_t block) {
  if (x.rank() != 4 || block < 1) {
    fail("expected a tensor of rank 4 and a positive block size, not {} and {}",
         shape_string(x.shape()), block);
  }
}

/// Reshapes to `split`, permutes its leading axes and reshapes to `merged`. The axes of `x` from
/// `kept` on stay behind all of these.
Value regroup(Builder& b, Value x, int kept, Shape split, std::vector<int> permutation,
              Shape merged) {
  for (int axis = kept; axis < x.rank(); ++axis) {
    permutation.push_back(static_cast<int>(split.size()));
    split.push_back(x.dim(axis));
    merged.push_back(x.dim(axis));
  }
  return b.reshape(b.transpose(b.reshape(x, split), permutation), merged);
}

}  // namespace

Value space_to_batch(Builder& b, Value x, Value block, Value paddings) {
  const Blocks blocks(b, x, block, paddings);
  x = b.pad(x, blocks.before, blocks.after);
  // [batch, (outer, block)...] => [block..., batch, outer...]
  Shape split{x.dim(0)};
  Shape merged{x.dim(0) * blocks.count};
  std::vector<int> permutation((2 * blocks.axes) + 1, 0);
  for (int i = 0; i < blocks.axes; ++i) {
    merged.push_back(divide_exactly(b, x.dim(i + 1), blocks.sizes[i]));
    split.insert(split.end(), {merged.back(), blocks.sizes[i]});
    permutation[i] = (2 * i) + 2;
    permutation[blocks.axes + 1 + i] = (2 * i) + 1;
  }
  return regroup(b, x, blocks.axes + 1, split, permutation, merged);
}

Value batch_to_space(Builder& b, Value x, Value block, Value crops) {
  const Blocks blocks(b, x, block, crops);
  // [block..., batch, outer...] => [batch, (outer, block)...]
  Shape merged{divide_exactly(b, x.dim(0), blocks.count)};
  Shape split = to_shape(blocks.sizes);
  split.push_back(merged[0]);
  std::vector<int> permutation{blocks.axes};
  for (int i = 0; i < blocks.axes; ++i) {
    split.push_back(x.dim(i + 1));
    merged.push_back(x.dim(i + 1) * blocks.sizes[i]);
    permutation.insert(permutation.end(), {blocks.axes + 1 + i, i});
  }
  x = regroup(b, x, blocks.axes + 1, split, permutation, merged);
  Shape cropped = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    cropped[axis] = cropped[axis] - blocks.before[axis] - blocks.after[axis];
  }
  return b.slice(x, blocks.before, std::vector<int64_t>(x.rank(), 1), cropped);
}

Value space_to_depth(Builder& b, Value x, int64_t block) {
  check_image(x, block);
  const Dim height = divide_exactly(b, x.dim(1), block);
  const Dim width = divide_exactly(b, x.dim(2), block);
  const Dim row = x.dim(3) * block;
  return regroup(b, x, 4, {x.dim(0), height, block, width, row}, {0, 1, 3, 2, 4},
                 {x.dim(0), height, width, row * block});
}

Value depth_to_space(Builder& b, Value x, int64_t block) {
  check_image(x, block);
  const Dim channels = divide_exactly(b, x.dim(3), Dim(block) * block);
  return regroup(b, x, 4, {x.dim(0), x.dim(1), x.dim(2), block, channels * block}, {0, 1, 3, 2, 4},
                 {x.dim(0), x.dim(1) * block, x.dim(2) * block, channels});
}

}  // namespace kiln

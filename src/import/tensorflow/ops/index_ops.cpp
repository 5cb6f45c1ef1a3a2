// Reading by index, and finding indices.

#include "compose/ops/indexing.h"
#include "compose/ops/segments.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

Value gather(Builder& b, const SourceNode& node) {
  return b.gather(node.input(0), node.input(1));
}

Value gather_v2(Builder& b, const SourceNode& node) {
  const Value indices = node.input(1);
  const int64_t batch = node.integer("batch_dims", 0);
  const int batch_axes = normalize_axis(batch, indices.rank() + (batch < 0 ? 0 : 1));
  return b.gather(node.input(0), indices, b.require_integer(node.input(2), "the axis"), batch_axes);
}

Value gather_nd(Builder& b, const SourceNode& node) {
  if (node.text("bad_indices_policy", "") == "IGNORE") {
    fail("bad_indices_policy=IGNORE is not supported");
  }
  return b.gather_nd(node.input(0), node.input(1));
}

Value one_hot_op(Builder& b, const SourceNode& node) {
  return one_hot(b, node.input(0), b.to_dim(node.input(1), {.lower = 0}), node.input(2),
                 node.input(3), node.integer("axis", -1));
}

Value where(Builder& b, const SourceNode& node) {
  return coordinates_of_nonzero(b, node.input(0));
}

/// The second versions have an input with the axis, which is empty for a vector.
Values unique_op(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const std::vector<int64_t> axes = node.input_count() > 1
                                        ? b.require_integers(node.input(1), "the axis")
                                        : std::vector<int64_t>();
  if (axes.size() > 1 || (axes.empty() && x.rank() != 1)) {
    fail("expected a vector or one axis, not the shape {} and {} axes", shape_string(x.shape()),
         axes.size());
  }
  const int64_t axis = axes.empty() ? 0 : axes[0];
  const Values found = unique(b, b.move_axis(x, axis, 0), node.dtype("out_idx", DType::Int32));
  return {b.move_axis(found[0], 0, axis), found[1]};
}

Values unique_with_counts(Builder& b, const SourceNode& node) {
  Values results = unique_op(b, node);
  const bool has_axis = node.input_count() > 1 && results[0].rank() > 1;
  const Dim count = results[0].dim(has_axis ? b.require_integer(node.input(1), "the axis") : 0);
  results.push_back(segment_sizes(b, results[1], count, results[1].dtype()));
  return results;
}

Values list_difference(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const Value removed = node.input(1);
  // Values are numbered as they first appear, so those to remove get the lowest numbers.
  const Value numbers = unique(b, b.concat({removed, x}, 0), DType::Int64)[1];
  const Value last_removed =
      b.reduce_all(Combiner::Max, b.slice_axis(numbers, 0, 0, removed.dim(0)));
  const Value kept =
      b.non_zero(b.less(last_removed, b.slice_axis(numbers, 0, removed.dim(0), x.dim(0))));
  return {b.gather(x, kept), b.cast(kept, node.dtype("out_idx", DType::Int32))};
}

Value invert_permutation(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const Value inverse = b.scatter_nd(Combiner::Replace, b.full(x.dtype(), x.shape(), -1),
                                     b.expand_dims(x, 1), b.iota(x.dtype(), x.dim(0)));
  assert_not_negative(b, inverse, "the permutation repeats an index");
  return inverse;
}

Value unravel_index(Builder& b, const SourceNode& node) {
  const Value positions = node.input(0);
  const Shape shape = b.to_dims(node.input(1), {.lower = 1});
  const Value wide = b.cast(positions, DType::Int64);
  assert_not_negative(b, b.min(wide, b.sub(b.from_dim(product(shape) - 1, DType::Int64), wide)),
                      "an index lies outside the shape");
  return b.move_axis(unravel(b, positions, shape), -1, 0);
}

template <bool AfterEquals>
Value bound(Builder& b, const SourceNode& node) {
  return b.cast(search_sorted(b, node.input(0), node.input(1), AfterEquals),
                node.dtype("out_type", DType::Int32));
}

Value bucketize_op(Builder& b, const SourceNode& node) {
  return bucketize(b, node.input(0), node.reals("boundaries"));
}

}  // namespace

OpRows index_ops() {
  return {
      {"Bucketize", bucketize_op},
      {"Gather", gather},
      {"GatherNd", gather_nd},
      {"GatherV2", gather_v2},
      {"InvertPermutation", invert_permutation},
      {"ListDiff", list_difference, "out idx"},
      {"LowerBound", bound<false>},
      {"OneHot", one_hot_op},
      {"Unique", unique_op, "y idx"},
      {"UniqueV2", unique_op, "y idx"},
      {"UniqueWithCounts", unique_with_counts, "y idx count"},
      {"UniqueWithCountsV2", unique_with_counts, "y idx count"},
      {"UnravelIndex", unravel_index},
      {"UpperBound", bound<true>},
      {"Where", where},
  };
}

}  // namespace kiln::tf

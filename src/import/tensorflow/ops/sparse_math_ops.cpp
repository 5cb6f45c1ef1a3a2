// Arithmetic between sparse tensors, their reductions, and the sets along their last axis.

#include "compose/ops/complex.h"
#include "compose/ops/indexing.h"
#include "compose/ops/segments.h"
#include "compose/ops/slicing.h"
#include "compose/ops/sparse.h"
#include "import/tensorflow/ops/op_table.h"
#include "support/ascii.h"

namespace kiln::tf {
namespace {

constexpr DType kIndex = DType::Int64;

SparseTensor operand(Builder& b, const SourceNode& node, int first) {
  return make_sparse(b, node.input(first), node.input(first + 1), node.input(first + 2));
}

/// The threshold drops only sums, and not the entries that one operand has alone.
Values add(Builder& b, const SourceNode& node) {
  const SparseTensor first = operand(b, node, 0);
  const SparseUnion both = unite(b, first, operand(b, node, 3));
  const Value sums = arithmetic(b, BinaryKind::Add, both.first, both.second);
  const Value sizes = is_complex(sums) ? complex_abs(b, sums) : b.unary(UnaryKind::Abs, sums);
  const Value is_large = b.less_equal(b.reshape(node.input(6), {}), sizes);
  const Value kept = b.non_zero(b.logical_or(is_large, b.logical_not(both.is_in_both)));
  return {b.gather(both.indices, kept), b.gather(sums, kept), first.shape};
}

template <BinaryKind Kind>
Values elementwise(Builder& b, const SourceNode& node) {
  const SparseUnion both = unite(b, operand(b, node, 0), operand(b, node, 3));
  return {both.indices, b.binary(Kind, both.first, both.second)};
}

/// The operand with each reduced axis collapsed to extent 1, so that indices repeat.
struct Collapsed {
  SparseTensor tensor;
  std::vector<int64_t> reduced_axes;
  std::vector<Dim> kept_axes;
};

Collapsed collapse(Builder& b, const SourceNode& node) {
  Collapsed result{operand(b, node, 0)};
  SparseTensor& x = result.tensor;
  std::vector<Dim> is_kept(x.rank(), 1);
  for (const int64_t axis : b.require_integers(node.input(3), "the axes to reduce")) {
    is_kept[normalize_axis(axis, x.rank())] = 0;
  }
  Shape shape = b.to_dims(x.shape, {.lower = 0});
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (is_kept[axis] == 0) {
      result.reduced_axes.push_back(axis);
      shape[axis] = 1;
    } else {
      result.kept_axes.emplace_back(axis);
    }
  }
  x.indices = b.mul(x.indices, b.from_dims(is_kept, kIndex));
  x.shape = b.from_dims(shape, kIndex);
  return result;
}

/// Combines the values that share a place. A place without any is zero.
Value combine(Builder& b, Combiner combiner, const Shape& shape, Value places, Value values) {
  return map_parts(b, values, [&](Value part) {
    Value start = b.full(part.dtype(), shape, 0);
    if (combiner == Combiner::Max) {
      start = b.scatter_nd(Combiner::Replace, start, places, part);
    }
    return b.scatter_nd(combiner, start, places, part);
  });
}

template <Combiner Kind>
Value reduce_to_dense(Builder& b, const SourceNode& node) {
  const Collapsed collapsed = collapse(b, node);
  const SparseTensor& x = collapsed.tensor;
  const Value dense = combine(b, Kind, b.to_dims(x.shape, {.lower = 0}), x.indices, x.values);
  return node.flag("keep_dims", false) ? dense : b.squeeze(dense, collapsed.reduced_axes);
}

template <Combiner Kind>
Values reduce_to_sparse(Builder& b, const SourceNode& node) {
  const Collapsed collapsed = collapse(b, node);
  const SparseTensor& x = collapsed.tensor;
  const IndexGroups groups = group_indices(b, x.indices);
  const Value values =
      combine(b, Kind, {groups.distinct.dim(0)}, b.expand_dims(groups.group, 1), x.values);
  if (node.flag("keep_dims", false)) {
    return {groups.distinct, values, x.shape};
  }
  const Value axes = b.from_dims(collapsed.kept_axes, kIndex);
  return {b.gather(groups.distinct, axes, 1), values, b.gather(x.shape, axes)};
}

SparseTensor dense_sets(Builder& b, Value x) {
  return {unravel(b, b.iota(kIndex, x.type().size()), x.shape()), flatten(b, x),
          b.from_dims(x.shape(), kIndex)};
}

SparseTensor sparse_sets(Builder& b, const SourceNode& node, int first) {
  const SparseTensor x = operand(b, node, first);
  assert_inside(b, x);
  // Without validation, TensorFlow still relies on the entries of a set being together.
  const bool validates = node.flag("validate_indices", true);
  const Value keys = validates ? x.indices : b.slice_axis(x.indices, 1, 0, x.rank() - 1);
  const Value ranks = group_indices(b, keys).group;
  b.assert_all(validates ? b.equal(ranks, b.iota(kIndex, ranks.dim(0)))
                         : b.less_equal(predecessors(b, ranks), ranks),
               "sparse indices are repeated or out of order");
  return x;
}

/// The indices, with each value in place of its position in its set.
Value members_of(Builder& b, const SparseTensor& sets) {
  if (sets.rank() < 2) {
    fail("sets need a tensor of at least rank 2");
  }
  return b.concat({b.slice_axis(sets.indices, 1, 0, sets.rank() - 1),
                   b.expand_dims(b.cast(sets.values, kIndex), 1)},
                  1);
}

Value set_sizes(Builder& b, const SourceNode& node) {
  SparseTensor x = sparse_sets(b, node, 0);
  x.values = x.values.dtype() == DType::String ? first_equal(b, x.values) : x.values;
  const Value members = group_indices(b, members_of(b, x)).distinct;
  const Shape shape = b.to_dims(b.slice_axis(x.shape, 0, 0, x.rank() - 1), {.lower = 0});
  return combine(b, Combiner::Sum, shape, b.slice_axis(members, 1, 0, x.rank() - 1),
                 b.full(DType::Int32, {members.dim(0)}, 1));
}

Value belongs(Builder& b, const SourceNode& node, Value in_first, Value in_second) {
  const std::string operation = to_lower(node.text("set_operation"));
  if (operation == "a-b" || operation == "b-a") {
    return b.logical_not(operation == "a-b" ? in_second : in_first);
  }
  if (operation != "intersection" && operation != "union") {
    fail("there is no set operation '{}'", operation);
  }
  return b.binary(operation == "union" ? BinaryKind::Or : BinaryKind::And, in_first, in_second);
}

/// Replaces the strings of both by their first places in the sorted list of all, and gives that.
Value number_strings(Builder& b, Value& first, Value& second) {
  const Value all = b.concat({first, second}, 0);
  const Value order = b.call({Routine::SortStrings, {}, {{kIndex, all.shape()}}}, {all})[0];
  const Value sorted = b.gather(all, order);
  const Value places = b.cast(first_equal(b, sorted), kIndex);
  const Value numbers = b.scatter_nd(Combiner::Replace, places, b.expand_dims(order, 1), places);
  second = b.slice_axis(numbers, 0, first.dim(0), second.dim(0));
  first = b.slice_axis(numbers, 0, 0, first.dim(0));
  return sorted;
}

template <int DenseOperands>
Values combine_sets(Builder& b, const SourceNode& node) {
  SparseTensor first = DenseOperands > 0 ? dense_sets(b, node.input(0)) : sparse_sets(b, node, 0);
  SparseTensor second = DenseOperands > 1 ? dense_sets(b, node.input(1))
                                          : sparse_sets(b, node, DenseOperands > 0 ? 1 : 3);
  const Value strings = first.values.dtype() == DType::String
                            ? number_strings(b, first.values, second.values)
                            : Value();
  const IndexGroups all =
      group_indices(b, b.concat({members_of(b, first), members_of(b, second)}, 0));
  const int last = first.rank() - 1;
  const Value outer = b.slice_axis(first.shape, 0, 0, last);
  b.assert_all(b.equal(outer, b.slice_axis(second.shape, 0, 0, last)),
               "the operands differ in their numbers of sets");
  const auto occurs = [&](const Dim& start, const SparseTensor& x) {
    const Value own = b.slice_axis(all.group, 0, start, x.values.dim(0));
    return segment_sizes(b, own, all.distinct.dim(0), DType::Bool);
  };
  const Value is_kept = belongs(b, node, occurs(0, first), occurs(first.values.dim(0), second));
  const Value members = b.gather(all.distinct, b.non_zero(is_kept));

  const Value sets = b.slice_axis(members, 1, 0, last);
  const Value positions = b.expand_dims(b.iota(kIndex, sets.dim(0)), 1);
  const Value begins = b.reduce(Combiner::Max, b.not_equal(sets, predecessors(b, sets)), {1}, true);
  const Value places =
      b.sub(positions, b.scan(Combiner::Max, b.select(begins, positions, zero_of(b, sets)), 0));
  const Value largest = b.add(b.max(b.reduce(Combiner::Max, places, {0}, false), -1), 1);
  const Value values = flatten(b, b.slice_axis(members, 1, last, 1));
  return {b.concat({sets, places}, 1),
          strings ? b.gather(strings, values) : b.cast(values, first.values.dtype()),
          b.concat({outer, largest}, 0)};
}

constexpr std::string_view kSetOutputs = "result_indices result_values result_shape";
constexpr std::string_view kSparseOutputs = "output_indices output_values output_shape";

}  // namespace

OpRows sparse_math_ops() {
  return {
      {"DenseToDenseSetOperation", combine_sets<2>, kSetOutputs},
      {"DenseToSparseSetOperation", combine_sets<1>, kSetOutputs},
      {"SetSize", set_sizes},
      {"SparseAdd", add, "sum_indices sum_values sum_shape"},
      {"SparseReduceMax", reduce_to_dense<Combiner::Max>},
      {"SparseReduceMaxSparse", reduce_to_sparse<Combiner::Max>, kSparseOutputs},
      {"SparseReduceSum", reduce_to_dense<Combiner::Sum>},
      {"SparseReduceSumSparse", reduce_to_sparse<Combiner::Sum>, kSparseOutputs},
      {"SparseSparseMaximum", elementwise<BinaryKind::Max>, "output_indices output_values"},
      {"SparseSparseMinimum", elementwise<BinaryKind::Min>, "output_indices output_values"},
      {"SparseToSparseSetOperation", combine_sets<0>, kSetOutputs},
  };
}

}  // namespace kiln::tf

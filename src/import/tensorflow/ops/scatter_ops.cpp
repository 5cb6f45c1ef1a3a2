// Writing by index: scatters, partitions and histograms.

#include "compose/ops/complex.h"
#include "compose/ops/indexing.h"
#include "compose/ops/segments.h"
#include "compose/ops/slicing.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

constexpr int64_t kMostPartitions = 65536;

Value scatter(Builder& b, const SourceNode& node, Combiner combiner, Value base, Value indices,
              Value updates) {
  if (node.text("bad_indices_policy", "") == "IGNORE") {
    fail("bad_indices_policy=IGNORE is not supported");
  }
  // A vector of indices addresses the first axis.
  if (indices.rank() == 1 && updates.rank() == base.rank()) {
    indices = b.expand_dims(indices, 1);
  }
  if (combiner == Combiner::Sum && is_complex(base)) {
    const Value parts = b.scatter_nd(combiner, b.bitcast(base, DType::Float32), indices,
                                     b.bitcast(updates, DType::Float32));
    return b.bitcast(parts, DType::Complex64);
  }
  const bool is_any = combiner == Combiner::Sum && base.dtype() == DType::Bool;
  return b.scatter_nd(is_any ? Combiner::Max : combiner, base, indices, updates);
}

Value scatter_nd(Builder& b, const SourceNode& node) {
  const Value updates = node.input(1);
  const Value zeros = b.full(updates.dtype(), b.to_dims(node.input(2), {.lower = 0}), 0);
  return scatter(b, node, Combiner::Sum, zeros, node.input(0), updates);
}

template <Combiner Kind>
Value tensor_scatter(Builder& b, const SourceNode& node) {
  return scatter(b, node, Kind, node.input(0), node.input(1), node.input(2));
}

Value tensor_scatter_sub(Builder& b, const SourceNode& node) {
  const Value negated = arithmetic(b, BinaryKind::Sub, zero_of(b, node.input(2)), node.input(2));
  return scatter(b, node, Combiner::Sum, node.input(0), node.input(1), negated);
}

/// The shape of `data` without the leading axes that `keys` has, behind one axis of `count`.
Shape rows_shape(Value data, Value keys, const Dim& count) {
  if (keys.rank() > data.rank()) {
    fail("indices of shape {} do not suit data of shape {}", shape_string(keys.shape()),
         shape_string(data.shape()));
  }
  Shape shape{count};
  shape.insert(shape.end(), data.shape().begin() + keys.rank(), data.shape().end());
  return shape;
}

Values dynamic_partition(Builder& b, const SourceNode& node) {
  const Value keys = node.input(1);
  const Value rows = b.reshape(node.input(0), rows_shape(node.input(0), keys, keys.type().size()));
  const int64_t count = node.integer("num_partitions");
  if (count < 1 || count > kMostPartitions) {
    fail("cannot make {} partitions", count);
  }
  assert_not_negative(b, b.min(keys, b.sub(b.integer(keys.dtype(), count - 1), keys)),
                      "a partition number is out of range");
  Values parts;
  for (int64_t part = 0; part < count; ++part) {
    parts.push_back(b.gather(rows, b.non_zero(b.equal(keys, b.integer(keys.dtype(), part)))));
  }
  return parts;
}

Value dynamic_stitch(Builder& b, const SourceNode& node) {
  const int count = node.input_count() / 2;
  Value last = b.integer(node.input(0).dtype(), -1);
  for (const Value indices : node.inputs(0, count)) {
    last = b.max(last, b.reduce_all(Combiner::Max, indices));
  }
  const Value first = node.input(count);
  const Dim extent = b.to_dim(b.add(last, 1), {.lower = 0});
  Value merged = b.full(first.dtype(), rows_shape(first, node.input(0), extent), 0);
  for (int i = 0; i < count; ++i) {
    merged = b.scatter_nd(Combiner::Replace, merged, b.expand_dims(node.input(i), -1),
                          node.input(count + i));
  }
  return merged;
}

/// Counts along the last axis of a vector or a matrix. Values beyond the last bin are dropped.
Value count_bins(Builder& b, const SourceNode& node, Value values) {
  const Dim bins = b.to_dim(node.input(1), {.lower = 0});
  Value weights = node.input(2);
  const bool is_binary = node.flag("binary_output", false);
  weights = is_binary || weights.type().size() == 0 ? b.full(weights.dtype(), values.shape(), 1)
                                                    : b.reshape(weights, values.shape());
  values = b.cast(values, DType::Int64);
  assert_not_negative(b, values, "a value to count is negative");
  const Value width = b.from_dim(bins, DType::Int64);
  Shape shape{bins};
  Value ids = values;
  if (values.rank() == 2) {
    shape.insert(shape.begin(), values.dim(0));
    ids = b.add(values, b.mul(iota_column(b, DType::Int64, values.dim(0), 1), width));
  }
  ids = b.select(b.less(values, width), ids, b.integer(DType::Int64, -1));
  const Value sums = unsorted_segment_reduce(b, Combiner::Sum, weights, ids, product(shape));
  return b.reshape(is_binary ? b.min(sums, 1) : sums, shape);
}

Value bincount(Builder& b, const SourceNode& node) {
  return count_bins(b, node, flatten(b, node.input(0)));
}

Value dense_bincount(Builder& b, const SourceNode& node) {
  if (node.input(0).rank() > 2) {
    fail("expected a vector or a matrix, not the shape {}", shape_string(node.input(0).shape()));
  }
  return count_bins(b, node, node.input(0));
}

Value histogram(Builder& b, const SourceNode& node) {
  const Value values = node.input(0);
  const Values limits = unstack(b, node.input(1), 0, 2);
  const Dim bins = b.to_dim(node.input(2), {.lower = 1});
  b.assert_all(b.less(limits[0], limits[1]), "the range of a histogram is empty");
  b.assert_all(b.equal(values, values), "a histogram cannot count NaN");
  const Value count = b.from_dim(bins, DType::Float64);
  const Value step = b.div(b.cast(b.sub(limits[1], limits[0]), DType::Float64), count);
  const Value offset = b.cast(b.sub(b.max(values, limits[0]), limits[0]), DType::Float64);
  const Value ids = b.cast(b.min(b.div(offset, step), b.sub(count, 1)), DType::Int64);
  return segment_sizes(b, ids, bins, node.dtype("dtype", DType::Int32));
}

}  // namespace

OpRows scatter_ops() {
  return {
      {"Bincount", bincount},
      {"DenseBincount", dense_bincount},
      {"DynamicPartition", dynamic_partition, "outputs*num_partitions"},
      {"DynamicStitch", dynamic_stitch},
      {"HistogramFixedWidth", histogram},
      {"InplaceAdd", tensor_scatter<Combiner::Sum>},
      {"InplaceSub", tensor_scatter_sub},
      {"InplaceUpdate", tensor_scatter<Combiner::Replace>},
      {"ParallelDynamicStitch", dynamic_stitch},
      {"ScatterNd", scatter_nd},
      {"ScatterNdNonAliasingAdd", tensor_scatter<Combiner::Sum>},
      {"TensorScatterAdd", tensor_scatter<Combiner::Sum>},
      {"TensorScatterMax", tensor_scatter<Combiner::Max>},
      {"TensorScatterMin", tensor_scatter<Combiner::Min>},
      {"TensorScatterSub", tensor_scatter_sub},
      {"TensorScatterUpdate", tensor_scatter<Combiner::Replace>},
  };
}

}  // namespace kiln::tf

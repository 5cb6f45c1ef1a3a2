// Ops that make indices, or that are steered by them.

#include <algorithm>
#include <bit>

#include "compose/ops/indexing.h"
#include "compose/ops/matrices.h"
#include "compose/ops/segments.h"
#include "compose/ops/slicing.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

/// A vector, shaped to broadcast along the first axis of `like`.
Value along_rows(Builder& b, Value vector, Value like) {
  Shape shape(std::max(like.rank(), 1), 1);
  shape[0] = vector.dim(0);
  return b.reshape(vector, shape);
}

Value scalar_input(Builder& b, const SourceOp& source, size_t index) {
  return b.reshape(source.input(index), {});
}

Value import_gather(Builder& b, const SourceOp& source) {
  const Options& options = source.options();
  const Value indices = source.input(1);
  const int batch_axes = options.batch_axis + (options.batch_axis < 0 ? indices.rank() : 0);
  return b.gather(source.input(0), indices, options.axis, batch_axes);
}

Value import_gather_nd(Builder& b, const SourceOp& source) {
  return b.gather_nd(source.input(0), source.input(1));
}

Value import_scatter_nd(Builder& b, const SourceOp& source) {
  const Value updates = source.input(1);
  const Value zeros = b.full(updates.dtype(), b.to_dims(source.input(2), {.lower = 0}), 0);
  return b.scatter_nd(updates.dtype() == DType::Bool ? Combiner::Max : Combiner::Sum, zeros,
                      source.input(0), updates);
}

/// A quantised table gives float rows if the output is float. Only those rows are converted.
Value import_embedding_lookup(Builder& b, const SourceOp& source) {
  const Value ids = source.input(0, 1);
  if (const NarrowWeights* narrow = source.narrow_weights()) {
    return narrow->matrix.rows(b, ids);
  }
  const Value table = source.input(1);
  if (!is_quantized(table) || !is_float(source.output_dtype())) {
    return b.gather(table, ids);
  }
  const Quantization& quantization = *table.type().quantization;
  Value scales = scales_of(b, quantization, table.rank());
  if (quantization.per_axis() && quantization.axis == 0) {
    scales = b.gather(scales, ids);
  }
  const Value stored = b.bitcast(table, DType::Int8);
  return b.mul(b.cast(b.gather(stored, ids), DType::Float32), scales);
}

/// (ids, their positions, the positions' dense shape, weights, table). Combines the rows whose
/// positions differ only in the last coordinate.
Value import_sparse_embedding(Builder& b, const SourceOp& source) {
  const Value positions = source.input(1, 2);
  const Value weights = source.input(3, 1);
  const Value rows = b.gather(source.input(4), source.input(0, 1));
  Shape shape = b.to_dims(source.input(2, 1), {.lower = 0});
  if (shape.empty()) {
    fail("the dense shape is empty");
  }
  shape.pop_back();
  const Value buckets = b.slice_axis(positions, 1, 0, std::ssize(shape));
  const auto total = [&](Value terms) {
    Shape totals = shape;
    totals.insert(totals.end(), terms.shape().begin() + 1, terms.shape().end());
    return b.scatter_nd(Combiner::Sum, b.full(terms.dtype(), totals, 0), buckets, terms);
  };
  const Value column = along_rows(b, weights, rows);
  const Value sums = total(b.mul(rows, column));
  constexpr int32_t kMean = 1;
  constexpr int32_t kRootOfSquares = 2;
  const int32_t mode = source.options().mode;
  if (mode != kMean && mode != kRootOfSquares) {
    return sums;
  }
  const Value divisors =
      mode == kMean ? total(column) : b.unary(UnaryKind::Sqrt, total(b.mul(column, column)));
  const Value counts = total(b.full(DType::Int32, column.shape(), 1));
  return b.select(b.equal(counts, b.scalar_like(counts, 0)), sums, b.div(sums, divisors));
}

/// (wanted keys, ascending keys, rows) -> (the rows, or zeros; whether each key was found).
Values import_hashtable_lookup(Builder& b, const SourceOp& source) {
  const Value wanted = source.input(0, 1);
  const Value keys = source.input(1, 1);
  const Value last = b.from_dim(keys.dim(0) - 1, DType::Int32);
  // A binary search for the last key that is not above each wanted one.
  const int64_t most = std::min<int64_t>(keys.dim(0).bounds().upper, int64_t{1} << 30);
  Value position = b.full(DType::Int32, wanted.shape(), 0);
  for (uint64_t step = std::bit_floor(static_cast<uint64_t>(most)); step > 0; step /= 2) {
    const Value further = b.min(b.add(position, static_cast<double>(step)), last);
    position = b.select(b.less_equal(b.gather(keys, further), wanted), further, position);
  }
  const Value is_found = b.equal(b.gather(keys, position), wanted);
  const Value rows = b.gather(source.input(2), position);
  return {b.select(along_rows(b, is_found, rows), rows, b.scalar_like(rows, 0)),
          b.cast(is_found, DType::UInt8)};
}

Value import_range(Builder& b, const SourceOp& source) {
  return range(b, scalar_input(b, source, 0), scalar_input(b, source, 1),
               scalar_input(b, source, 2));
}

Value import_one_hot(Builder& b, const SourceOp& source) {
  return one_hot(b, source.input(0), b.to_dim(source.input(1), {.lower = 0}),
                 scalar_input(b, source, 2), scalar_input(b, source, 3), source.options().axis);
}

Value import_sparse_to_dense(Builder& b, const SourceOp& source) {
  return sparse_to_dense(b, source.input(0), b.to_dims(source.input(1), {.lower = 0}),
                         source.input(2), scalar_input(b, source, 3));
}

Value import_where(Builder& b, const SourceOp& source) {
  return coordinates_of_nonzero(b, source.input(0));
}

Values import_unique(Builder& b, const SourceOp& source) {
  return unique(b, source.input(0, 1), source.output_dtype(1));
}

Value import_bucketize(Builder& b, const SourceOp& source) {
  const std::span<const float> boundaries = source.options().boundaries;
  return bucketize(b, source.input(0), {boundaries.begin(), boundaries.end()});
}

Value import_reverse_sequence(Builder& b, const SourceOp& source) {
  return reverse_sequence(b, source.input(0), source.input(1), source.options().axis,
                          source.options().batch_axis);
}

/// TFLite fills with a stored zero, whatever the zero point; see real_form.h.
Value import_matrix_diag(Builder& b, const SourceOp& source) {
  return matrix_diag(b, b.with_quantization(source.input(0), nullptr));
}

Value import_matrix_set_diag(Builder& b, const SourceOp& source) {
  return matrix_set_diag(b, source.input(0), source.input(1));
}

Value import_segment_sum(Builder& b, const SourceOp& source) {
  return sorted_segment_reduce(b, Combiner::Sum, require_plain(source.input(0)),
                               source.input(1, 1));
}

template <Combiner kCombiner>
Value import_unsorted_segments(Builder& b, const SourceOp& source) {
  return unsorted_segment_reduce(b, kCombiner, require_plain(source.input(0)), source.input(1),
                                 b.to_dim(source.input(2), {.lower = 0}));
}

}  // namespace

OpRows indexing_ops() {
  return {
      {"BUCKETIZE", import_bucketize},
      {"EMBEDDING_LOOKUP", import_embedding_lookup},
      {"EMBEDDING_LOOKUP_SPARSE", import_sparse_embedding},
      {"GATHER", import_gather},
      {"GATHER_ND", import_gather_nd},
      {"HASHTABLE_LOOKUP", import_hashtable_lookup},
      {"MATRIX_DIAG", import_matrix_diag},
      {"MATRIX_SET_DIAG", import_matrix_set_diag},
      {"ONE_HOT", import_one_hot},
      {"RANGE", import_range},
      {"REVERSE_SEQUENCE", import_reverse_sequence},
      {"SCATTER_ND", import_scatter_nd},
      {"SEGMENT_SUM", import_segment_sum},
      {"SPARSE_TO_DENSE", import_sparse_to_dense},
      {"UNIQUE", import_unique},
      {"UNSORTED_SEGMENT_MAX", import_unsorted_segments<Combiner::Max>},
      {"UNSORTED_SEGMENT_MIN", import_unsorted_segments<Combiner::Min>},
      {"UNSORTED_SEGMENT_PROD", import_unsorted_segments<Combiner::Product>},
      {"UNSORTED_SEGMENT_SUM", import_unsorted_segments<Combiner::Sum>},
      {"WHERE", import_where},
  };
}

}  // namespace kiln::tflite

// Reductions over segments of the first axes.

#include "compose/ops/activations.h"
#include "compose/ops/complex.h"
#include "compose/ops/segments.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

/// Sums and means treat the parts of complex numbers separately. No other combiner takes them.
Value reduce_parts(Builder& b, Combiner combiner, Value data, FunctionRef<Value(Value)> reduce) {
  const bool is_linear = combiner == Combiner::Sum || combiner == Combiner::Mean;
  return is_linear ? map_parts(b, data, reduce) : reduce(data);
}

template <Combiner Kind>
Value sorted_segments(Builder& b, const SourceNode& node) {
  return reduce_parts(b, Kind, node.input(0), [&](Value data) {
    return sorted_segment_reduce(b, Kind, data, node.input(1));
  });
}

template <Combiner Kind>
Value unsorted_segments(Builder& b, const SourceNode& node) {
  const Dim count = b.to_dim(node.input(2), {.lower = 0});
  return reduce_parts(b, Kind, node.input(0), [&](Value data) {
    return unsorted_segment_reduce(b, Kind, data, node.input(1), count);
  });
}

/// What the sum of a segment is divided by.
enum class Divisor : uint8_t { One, Size, RootOfSize };

/// Sums chosen rows of the data. A fourth input, if there is one, is the number of segments.
template <Divisor Kind>
Value sparse_segments(Builder& b, const SourceNode& node) {
  const Value ids = node.input(2);
  Dim count = sorted_segment_count(b, ids);
  if (node.input_count() > 3) {
    count = b.to_dim(node.input(3), {.lower = 0});
  }
  return widened(b, b.gather(node.input(0), node.input(1)), [&](Value rows) {
    const Value sums = unsorted_segment_reduce(b, Combiner::Sum, rows, ids, count);
    if (Kind == Divisor::One) {
      return sums;
    }
    Shape column(sums.rank(), 1);
    column[0] = count;
    const Value sizes = b.reshape(b.max(segment_sizes(b, ids, count, sums.dtype()), 1), column);
    return b.div(sums, Kind == Divisor::Size ? sizes : b.unary(UnaryKind::Sqrt, sizes));
  });
}

}  // namespace

OpRows segment_ops() {
  return {
      {"SegmentMax", sorted_segments<Combiner::Max>},
      {"SegmentMean", sorted_segments<Combiner::Mean>},
      {"SegmentMin", sorted_segments<Combiner::Min>},
      {"SegmentProd", sorted_segments<Combiner::Product>},
      {"SegmentSum", sorted_segments<Combiner::Sum>},
      {"SparseSegmentMean", sparse_segments<Divisor::Size>},
      {"SparseSegmentMeanWithNumSegments", sparse_segments<Divisor::Size>},
      {"SparseSegmentSqrtN", sparse_segments<Divisor::RootOfSize>},
      {"SparseSegmentSqrtNWithNumSegments", sparse_segments<Divisor::RootOfSize>},
      {"SparseSegmentSum", sparse_segments<Divisor::One>},
      {"SparseSegmentSumWithNumSegments", sparse_segments<Divisor::One>},
      {"UnsortedSegmentMax", unsorted_segments<Combiner::Max>},
      {"UnsortedSegmentMin", unsorted_segments<Combiner::Min>},
      {"UnsortedSegmentProd", unsorted_segments<Combiner::Product>},
      {"UnsortedSegmentSum", unsorted_segments<Combiner::Sum>},
  };
}

}  // namespace kiln::tf

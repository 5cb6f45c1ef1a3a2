#include "compose/text/hashing.h"

#include <limits>

#include "compose/ops/segments.h"

namespace kiln {

Value hash_strings(Builder& b, Value x, Value key) {
  if (!key) {
    return map_strings(b, Routine::Fingerprint, DType::UInt64, {x});
  }
  return map_strings(b, Routine::SipHash, DType::UInt64,
                     {x, b.require_shape(b.cast(key, DType::Int64), {2}, "the key of the hash")});
}

Value to_buckets(Builder& b, Value hashes, int64_t count) {
  const int64_t divisor = count > 0 ? count : std::numeric_limits<int64_t>::max();
  return b.cast(b.binary(BinaryKind::Rem, hashes, b.integer(DType::UInt64, divisor)), DType::Int64);
}

Value mix_hashes(Builder& b, Value first, Value second) {
  const Value factor = b.integer(DType::UInt64, static_cast<int64_t>(0xc6a4a7935bd1e995));
  const auto mix = [&](Value x, Value y) { return b.binary(BinaryKind::Xor, x, y); };
  const auto fold = [&](Value x) {
    return mix(x, b.binary(BinaryKind::ShiftRight, x, b.integer(DType::UInt64, 47)));
  };
  const Value both = mix(mix(first, factor), b.mul(fold(b.mul(second, factor)), factor));
  return fold(b.mul(fold(b.mul(both, factor)), factor));
}

Value feature_hashes(Builder& b, Value x) {
  return x.dtype() == DType::String ? hash_strings(b, x)
                                    : b.cast(b.cast(x, DType::Int64), DType::UInt64);
}

std::vector<RaggedRows> cross_rows(Builder& b, const std::vector<RaggedRows>& columns) {
  const Shape splits_shape = columns.at(0).splits.shape();
  Values lengths;
  Value counts = b.integer(DType::Int64, 1);
  Value rough_counts = b.scalar(DType::Float64, 1);
  for (const RaggedRows& column : columns) {
    lengths.push_back(
        row_lengths(b, b.require_shape(column.splits, splits_shape, "a column's rows")));
    counts = b.mul(counts, lengths.back());
    rough_counts = b.mul(rough_counts, b.cast(lengths.back(), DType::Float64));
  }
  b.assert_all(b.less(rough_counts, b.scalar(DType::Float64, 0x1p31)),
               "a row has over 2 billion crosses");
  const Rows rows(b, counts);
  std::vector<RaggedRows> crossed(columns.size());
  Value rest = rows.offset;
  for (size_t i = columns.size(); i-- > 0;) {
    const Value length = b.gather(lengths[i], rows.row);
    const Value start = b.gather(b.cast(columns[i].splits, DType::Int64), rows.row);
    const Value place = i == 0 ? rest : b.binary(BinaryKind::Rem, rest, length);
    crossed[i] = {b.gather(columns[i].values, b.add(start, place)), rows.splits};
    rest = i == 0 ? rest : b.div(rest, length);
  }
  return crossed;
}

}  // namespace kiln

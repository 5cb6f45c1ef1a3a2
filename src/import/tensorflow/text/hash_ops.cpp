// Hashes of strings, and crosses of features.

#include <algorithm>

#include "compose/ops/segments.h"
#include "compose/ops/slicing.h"
#include "compose/text/hashing.h"
#include "compose/text/strings.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

constexpr DType kIndex = DType::Int64;
using Columns = std::vector<RaggedRows>;

Value bucket_fast(Builder& b, const SourceNode& node) {
  return to_buckets(b, hash_strings(b, node.input(0)), node.integer("num_buckets"));
}

Value bucket_strong(Builder& b, const SourceNode& node) {
  const std::vector<int64_t> key = node.integers("key");
  const Value words = b.constant(Array::from_integers(kIndex, {std::ssize(key)}, key));
  return to_buckets(b, hash_strings(b, node.input(0), words), node.integer("num_buckets"));
}

Value bucket_old(Builder& b, const SourceNode& node) {
  return to_buckets(b, map_strings(b, Routine::MurmurHash, DType::UInt64, {node.input(0)}),
                    node.integer("num_buckets"));
}

/// A string of each row's bytes.
Value join_bytes(Builder& b, Value x) {
  return b.call({Routine::FromBytes, {}, {{DType::String, {x.dim(0)}}}},
                {b.bitcast(x, DType::UInt8)})[0];
}

/// Of each row's bytes. Those of several strings are their own fingerprints.
Value fingerprint(Builder& b, const SourceNode& node) {
  if (require_text(b, node.input(1), "the method") != "farmhash64") {
    fail("the only method is farmhash64");
  }
  const auto of_rows = [&](Value x) { return hash_strings(b, join_bytes(b, x)); };
  const Value x = node.input(0);
  if (x.dtype() != DType::String) {
    return b.bitcast(of_rows(x), DType::UInt8);
  }
  const Value each = hash_strings(b, x);
  return b.bitcast(x.rank() == 1 ? each : of_rows(each), DType::UInt8);
}

RaggedRows dense_column(Builder& b, Value x) {
  const Value matrix = b.require_shape(x, {x.dim(0), x.dim(-1)}, "a dense column");
  return {flatten(b, matrix), b.mul(b.iota(kIndex, x.dim(0) + 1), b.from_dim(x.dim(1), kIndex))};
}

RaggedRows sparse_column(Builder& b, Value indices, Value values, const Dim& batch) {
  indices = b.require_shape(indices, {values.type().size(), 2}, "the indices of a sparse column");
  const Value rows = flatten(b, b.slice_axis(indices, 1, 0, 1));
  return {flatten(b, values),
          b.pad(b.scan(Combiner::Sum, segment_sizes(b, rows, batch, kIndex), 0), {1}, {0})};
}

Dim rows_of_sparse(Builder& b, Value shape) {
  return b.to_dim(b.slice_axis(shape, 0, 0, 1), {.lower = 0});
}

/// From inputs that are indices, values and shapes for each sparse column, then the dense ones.
Columns crossed_columns(Builder& b, const SourceNode& node, int other_inputs) {
  const int64_t sparse = node.integer("N", 0);
  const Values dense = node.inputs(3 * sparse, node.input_count() - other_inputs - (3 * sparse));
  if (sparse == 0 && dense.empty()) {
    fail("there is nothing to cross");
  }
  const Dim batch = dense.empty() ? rows_of_sparse(b, node.input(2 * sparse)) : dense[0].dim(0);
  Columns columns;
  for (int64_t i = 0; i < sparse; ++i) {
    columns.push_back(sparse_column(b, node.input(i), node.input(sparse + i), batch));
  }
  for (const Value x : dense) {
    columns.push_back(dense_column(b, x));
  }
  return columns;
}

RaggedRows cross_as_text(Builder& b, Columns columns, std::string_view separator) {
  for (RaggedRows& column : columns) {
    const bool is_text = column.values.dtype() == DType::String;
    column.values = is_text ? column.values : format_numbers(b, column.values);
  }
  columns = cross_rows(b, columns);
  Values parts;
  for (const RaggedRows& column : columns) {
    parts.push_back(column.values);
  }
  return {join_strings(b, b.stack(parts, -1), separator), columns[0].splits};
}

/// The columns hold hashes. Without a key, the first column's stand for it.
RaggedRows cross_as_hashes(Builder& b, const Columns& columns, Value key, int64_t buckets) {
  const Columns crossed = cross_rows(b, columns);
  for (const RaggedRows& column : crossed) {
    key = key ? mix_hashes(b, key, column.values) : column.values;
  }
  return {to_buckets(b, key, buckets), crossed[0].splits};
}

RaggedRows cross_by_attributes(Builder& b, const SourceNode& node, Columns columns) {
  if (!node.flag("hashed_output")) {
    return cross_as_text(b, columns, "_X_");
  }
  for (RaggedRows& column : columns) {
    column.values = feature_hashes(b, column.values);
  }
  return cross_as_hashes(b, columns, b.integer(DType::UInt64, node.integer("hash_key")),
                         node.integer("num_buckets"));
}

Values sparse_cross(Builder& b, const SourceNode& node) {
  return to_sparse(b, cross_by_attributes(b, node, crossed_columns(b, node, 0)));
}

Values sparse_cross_v2(Builder& b, const SourceNode& node) {
  const std::string separator = require_text(b, node.input(-1), "the separator");
  return to_sparse(b, cross_as_text(b, crossed_columns(b, node, 1), separator));
}

/// TensorFlow hashes only the lower half of an integer, and does not hash a dense one without a
/// salt.
Values sparse_cross_hashed(Builder& b, const SourceNode& node) {
  const bool is_strong = b.require_integer(node.input(-2), "strong_hash") != 0;
  const Value salt = is_strong ? b.cast(node.input(-1), kIndex) : Value();
  Columns columns = crossed_columns(b, node, 3);
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    Value& x = columns[i].values;
    if (x.dtype() != DType::String && (is_strong || i < node.integer("N", 0))) {
      x = join_bytes(b, b.cast(x, DType::Int32));
    }
    x = x.dtype() == DType::String ? hash_strings(b, x, salt) : feature_hashes(b, x);
  }
  return to_sparse(
      b, cross_as_hashes(b, columns, {}, b.require_integer(node.input(-3), "num_buckets")));
}

Values ragged_cross(Builder& b, const SourceNode& node) {
  const std::string order = node.text("input_order");
  const int64_t ragged = std::ranges::count(order, 'R');
  const int64_t sparse = std::ranges::count(order, 'S');
  int64_t next_ragged = 0;
  int64_t next_sparse = 2 * ragged;
  int64_t next_dense = next_sparse + (3 * sparse);
  Columns columns;
  for (const char kind : order) {
    if (kind == 'R') {
      columns.push_back({node.input(next_ragged), node.input(ragged + next_ragged)});
      nested_row_lengths(b, {columns.back().splits}, columns.back().values);
      ++next_ragged;
    } else if (kind == 'S') {
      columns.push_back(sparse_column(b, node.input(next_sparse), node.input(next_sparse + sparse),
                                      rows_of_sparse(b, node.input(next_sparse + (2 * sparse)))));
      ++next_sparse;
    } else {
      columns.push_back(dense_column(b, node.input(next_dense++)));
    }
  }
  if (columns.empty()) {
    fail("there is nothing to cross");
  }
  const RaggedRows crossed = cross_by_attributes(b, node, columns);
  return {crossed.values, b.cast(crossed.splits, node.dtype("out_row_splits_type"))};
}

}  // namespace

OpRows hash_ops() {
  constexpr std::string_view kSparse = "output_indices output_values output_shape";
  return {
      {"Fingerprint", fingerprint},
      {"RaggedCross", ragged_cross, "output_values output_row_splits"},
      {"SparseCross", sparse_cross, kSparse},
      {"SparseCrossHashed", sparse_cross_hashed, kSparse},
      {"SparseCrossV2", sparse_cross_v2, kSparse},
      {"StringToHashBucket", bucket_old},
      {"StringToHashBucketFast", bucket_fast},
      {"StringToHashBucketStrong", bucket_strong},
  };
}

}  // namespace kiln::tf

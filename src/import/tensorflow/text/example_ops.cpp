// tf.Example and tf.SequenceExample.

#include <algorithm>
#include <map>

#include "compose/ops/segments.h"
#include "compose/ops/slicing.h"
#include "compose/text/calls.h"
#include "compose/text/tables.h"
#include "import/tensorflow/ops/op_table.h"
#include "support/integers.h"
#include "support/strings.h"

namespace kiln::tf {
namespace {

constexpr DType kIndex = DType::Int64;
using Keys = std::vector<std::string>;

Keys keys_in(Builder& b, const Values& tensors) {
  Keys keys;
  for (const Value tensor : tensors) {
    const Array array = b.require_constant(tensor, "the keys of the features");
    for (int64_t i = 0; i < array.size(); ++i) {
      keys.emplace_back(array.string_at(i));
    }
  }
  return keys;
}

/// What a node asks of one map of its records.
struct Request {
  Keys sparse;
  Keys dense;
  Keys ragged;
  std::vector<DType> sparse_types;
  std::vector<DType> dense_types;
  std::vector<DType> ragged_types;
  std::vector<DType> split_types;
  std::vector<PartialShape> dense_shapes;
  Values defaults;

  void check() const {
    if (sparse.size() != sparse_types.size() || dense.size() != dense_types.size() ||
        dense.size() != dense_shapes.size() || ragged.size() != ragged_types.size() ||
        ragged.size() != split_types.size() ||
        std::ranges::count(dense_shapes, PartialShape()) > 0) {
      fail("each feature needs a key and a type, and each dense one a shape");
    }
  }
};

/// The results, by kind.
struct Parsed {
  Values indices;
  Values values;
  Values shapes;
  Values dense;
  Values lengths;
  Values ragged_values;
  Values outer_splits;
  Values splits;

  void add_sparse(const Values& sparse) {
    indices.push_back(sparse[0]);
    values.push_back(sparse[1]);
    shapes.push_back(sparse[2]);
  }

  void append_to(Values& results) const {
    for (const Values* kind :
         {&indices, &values, &shapes, &dense, &lengths, &ragged_values, &outer_splits, &splits}) {
      results.insert(results.end(), kind->begin(), kind->end());
    }
  }
};

/// The messages that a batch of records has in one of their maps.
class Features {
 public:
  Features(Builder& b, Value records, int64_t field, const Request& request) : b_(b) {
    request.check();
    Keys keys;
    for (const Keys* kind : {&request.sparse, &request.dense, &request.ragged}) {
      for (const std::string& key : *kind) {
        if (numbers_.try_emplace(key, keys.size()).second) {
          keys.push_back(key);
        }
      }
    }
    const Value table = lay_out_table(b, {DType::String, kIndex}, b.constant(string_vector(keys)),
                                      b.iota(kIndex, std::ssize(keys)), true);
    const Shape shape{std::ssize(keys), require_strings(records).type().size()};
    found_ =
        b.call({Routine::FindFeatures, {field}, {{DType::String, shape}, {DType::Bool, shape}}},
               {records, table});
  }

  Value messages(const std::string& key) const { return row(found_[0], key); }
  Value presence(const std::string& key) const { return row(found_[1], key); }

 private:
  Value row(Value all, const std::string& key) const {
    return flatten(b_, b_.slice_axis(all, 0, numbers_.at(key), 1));
  }

  Builder& b_;
  std::map<std::string, int64_t> numbers_;
  Values found_;
};

int64_t type_setting(DType dtype) {
  if (dtype != DType::Float32 && dtype != DType::Int64 && dtype != DType::String) {
    fail("a feature holds float32, int64 or strings, not {}", name_of(dtype));
  }
  return static_cast<int64_t>(dtype);
}

RaggedRows read_rows(Builder& b, Value messages, const std::string& key, DType dtype,
                     int64_t multiple = 1) {
  return make_rows(b, Routine::RaggedFeature, {dtype}, {messages, text_constant(b, key)},
                   {type_setting(dtype), std::max<int64_t>(multiple, 1)});
}

/// A vector of all their values. `fallback` is empty if the feature is required.
Value read_fixed(Builder& b, Value messages, const std::string& key, int64_t length,
                 Value fallback) {
  return b.call({Routine::DenseFeature,
                 {type_setting(fallback.dtype()), length},
                 {{fallback.dtype(), {messages.dim(0) * length}}}},
                {messages, text_constant(b, key), fallback})[0];
}

/// Rows of whole elements of this shape, each padded to the longest.
Value pad_elements(Builder& b, const RaggedRows& rows, const Shape& batch,
                   std::span<const int64_t> element, Value fill) {
  const Value padded = to_padded(b, rows, fill);
  const Dim steps = floor_div(padded.dim(1), std::max<int64_t>(element_count(element), 1));
  return b.reshape(padded, joined(joined(batch, {steps}), to_shape(element)));
}

Value read_dense(Builder& b, Value messages, const Request& request, size_t i, const Shape& batch) {
  const std::span<const int64_t> shape = *request.dense_shapes[i];
  const Value fallback = request.defaults.at(i);
  if (fallback.dtype() != request.dense_types[i]) {
    fail("the default of {} is not of its type", quoted(request.dense[i]));
  }
  if (shape.empty() || shape[0] >= 0) {
    return b.reshape(read_fixed(b, messages, request.dense[i], element_count(shape), fallback),
                     joined(batch, to_shape(shape)));
  }
  const RaggedRows rows =
      read_rows(b, messages, request.dense[i], fallback.dtype(), element_count(shape.subspan(1)));
  return pad_elements(b, rows, batch, shape.subspan(1), fallback);
}

/// A lone record has no axis for the batch.
Values without_batch(Builder& b, Values sparse, Value records) {
  if (records.rank() == 0) {
    sparse[0] = b.slice_axis(sparse[0], 1, 1, sparse[0].dim(1) - 1);
    sparse[2] = b.slice_axis(sparse[2], 0, 1, sparse[2].dim(0) - 1);
  }
  return sparse;
}

Values parse_features(Builder& b, Value records, const Request& request) {
  const Features features(b, records, 1, request);
  Parsed parsed;
  for (size_t i = 0; i < request.sparse.size(); ++i) {
    const std::string& key = request.sparse[i];
    const RaggedRows rows = read_rows(b, features.messages(key), key, request.sparse_types[i]);
    parsed.add_sparse(without_batch(b, to_sparse(b, rows), records));
  }
  for (size_t i = 0; i < request.dense.size(); ++i) {
    parsed.dense.push_back(
        read_dense(b, features.messages(request.dense[i]), request, i, records.shape()));
  }
  for (size_t i = 0; i < request.ragged.size(); ++i) {
    const std::string& key = request.ragged[i];
    const RaggedRows rows = read_rows(b, features.messages(key), key, request.ragged_types[i]);
    parsed.ragged_values.push_back(rows.values);
    parsed.splits.push_back(b.cast(rows.splits, request.split_types[i]));
  }
  Values results;
  parsed.append_to(results);
  return results;
}

/// Indices by record, step and place in the step.
Values sparse_steps(Builder& b, const RaggedRows& steps, const RaggedRows& values) {
  const Values outer = to_sparse(b, steps);
  const Values inner = to_sparse(b, values);
  const Value step = b.gather(outer[0], flatten(b, b.slice_axis(inner[0], 1, 0, 1)));
  return {b.concat({step, b.slice_axis(inner[0], 1, 1, 1)}, 1), values.values,
          b.concat({outer[2], b.slice_axis(inner[2], 0, 1, 1)}, 0)};
}

/// The defaults of the request are Bool scalars: whether a dense list may be missing.
Parsed parse_feature_lists(Builder& b, Value records, const Request& request) {
  const Features lists(b, records, 2, request);
  const auto steps_of = [&](const std::string& key) {
    return make_rows(b, Routine::ListFeatures, {DType::String}, {lists.messages(key)});
  };
  Parsed parsed;
  for (size_t i = 0; i < request.sparse.size(); ++i) {
    const RaggedRows steps = steps_of(request.sparse[i]);
    const RaggedRows values =
        read_rows(b, steps.values, request.sparse[i], request.sparse_types[i]);
    parsed.add_sparse(without_batch(b, sparse_steps(b, steps, values), records));
  }
  for (size_t i = 0; i < request.dense.size(); ++i) {
    const std::string& key = request.dense[i];
    b.assert_all(b.logical_or(lists.presence(key), request.defaults.at(i)),
                 fmt::format("a record lacks the feature list {}", quoted(key)));
    const RaggedRows steps = steps_of(key);
    const int64_t length = element_count(*request.dense_shapes[i]);
    const DType dtype = request.dense_types[i];
    const RaggedRows values{read_fixed(b, steps.values, key, length, b.full(dtype, {0}, 0)),
                            b.mul(steps.splits, b.integer(kIndex, length))};
    parsed.dense.push_back(
        pad_elements(b, values, records.shape(), *request.dense_shapes[i], b.scalar(dtype, 0)));
    parsed.lengths.push_back(b.reshape(row_lengths(b, steps.splits), records.shape()));
  }
  for (size_t i = 0; i < request.ragged.size(); ++i) {
    const RaggedRows steps = steps_of(request.ragged[i]);
    const RaggedRows values =
        read_rows(b, steps.values, request.ragged[i], request.ragged_types[i]);
    parsed.ragged_values.push_back(values.values);
    parsed.outer_splits.push_back(b.cast(steps.splits, request.split_types[i]));
    parsed.splits.push_back(b.cast(values.splits, request.split_types[i]));
  }
  return parsed;
}

/// With the types and shapes that the attributes of this prefix give.
Request typed_request(const SourceNode& node, const std::string& prefix) {
  const std::string dense =
      prefix == "feature_list_" ? prefix + "dense_types" : "T" + prefix + "dense";
  return {.sparse_types = node.dtypes(prefix + "sparse_types"),
          .dense_types = node.dtypes(dense),
          .ragged_types = node.dtypes(prefix + "ragged_value_types"),
          .split_types = node.dtypes(prefix + "ragged_split_types"),
          .dense_shapes = node.shapes(prefix + "dense_shapes")};
}

/// From three vectors that start at input `first`.
void take_keys(Builder& b, const SourceNode& node, int first, Request& request) {
  request.sparse = keys_in(b, {node.input(first)});
  request.dense = keys_in(b, {node.input(first + 1)});
  request.ragged = keys_in(b, {node.input(first + 2)});
}

/// From a scalar for each, which start at input `first`. Gives the next input.
int64_t take_scalar_keys(Builder& b, const SourceNode& node, int64_t first, Request& request) {
  const auto sparse = std::ssize(request.sparse_types);
  request.sparse = keys_in(b, node.inputs(first, sparse));
  request.dense = keys_in(b, node.inputs(first + sparse, std::ssize(request.dense_types)));
  return first + sparse + std::ssize(request.dense_types);
}

Values parse_example(Builder& b, const SourceNode& node) {
  Request request = typed_request(node, "");
  const int64_t next = take_scalar_keys(b, node, 2, request);
  request.defaults = node.inputs(next, std::ssize(request.dense));
  return parse_features(b, node.input(0), request);
}

Values parse_example_v2(Builder& b, const SourceNode& node) {
  Request request = typed_request(node, "");
  take_keys(b, node, 2, request);
  request.defaults = node.inputs(5, std::ssize(request.dense));
  return parse_features(b, node.input(0), request);
}

Values parse_single_example(Builder& b, const SourceNode& node) {
  Request request = typed_request(node, "");
  request.sparse = node.texts("sparse_keys");
  request.dense = node.texts("dense_keys");
  request.defaults = node.inputs(1, std::ssize(request.dense));
  return parse_features(b, require_one_string(b, node.input(0), "the record"), request);
}

Values parse_sequence_example_v2(Builder& b, const SourceNode& node) {
  Request context = typed_request(node, "context_");
  Request lists = typed_request(node, "feature_list_");
  take_keys(b, node, 2, context);
  take_keys(b, node, 5, lists);
  context.defaults = node.inputs(9, std::ssize(context.dense));
  for (int64_t i = 0; i < std::ssize(lists.dense); ++i) {
    lists.defaults.push_back(b.slice_axis(node.input(8), 0, i, 1));
  }
  Values results = parse_features(b, node.input(0), context);
  parse_feature_lists(b, node.input(0), lists).append_to(results);
  return results;
}

void allow_missing(Builder& b, const Keys& may_be_missing, Request& lists) {
  for (const std::string& key : lists.dense) {
    lists.defaults.push_back(b.integer(DType::Bool, std::ranges::count(may_be_missing, key)));
  }
}

Values parse_sequence_example(Builder& b, const SourceNode& node) {
  Request context = typed_request(node, "context_");
  Request lists = typed_request(node, "feature_list_");
  context.sparse = node.texts("context_sparse_keys");
  context.dense = node.texts("context_dense_keys");
  context.defaults = node.inputs(2, std::ssize(context.dense));
  lists.sparse = node.texts("feature_list_sparse_keys");
  lists.dense = node.texts("feature_list_dense_keys");
  allow_missing(b, node.texts("feature_list_dense_missing_assumed_empty"), lists);
  Values results = parse_features(b, node.input(0), context);
  parse_feature_lists(b, node.input(0), lists).append_to(results);
  return results;
}

Values parse_single_sequence_example(Builder& b, const SourceNode& node) {
  Request context = typed_request(node, "context_");
  Request lists = typed_request(node, "feature_list_");
  const int64_t next = take_scalar_keys(b, node, take_scalar_keys(b, node, 2, context), lists);
  context.defaults = node.inputs(next, std::ssize(context.dense));
  allow_missing(b, keys_in(b, {node.input(1)}), lists);
  const Value record = require_one_string(b, node.input(0), "the record");
  Values results = parse_features(b, record, context);
  Parsed parsed = parse_feature_lists(b, record, lists);
  parsed.lengths.clear();
  parsed.append_to(results);
  return results;
}

}  // namespace

OpRows example_ops() {
#define KILN_CONTEXT                                                              \
  "context_sparse_indices*Ncontext_sparse context_sparse_values*Ncontext_sparse " \
  "context_sparse_shapes*Ncontext_sparse context_dense_values*Tcontext_dense "
#define KILN_LISTS                                    \
  "feature_list_sparse_indices*Nfeature_list_sparse " \
  "feature_list_sparse_values*Nfeature_list_sparse "  \
  "feature_list_sparse_shapes*Nfeature_list_sparse "  \
  "feature_list_dense_values*Nfeature_list_dense"
#define KILN_FEATURES                                                                  \
  "sparse_indices*sparse_types sparse_values*sparse_types sparse_shapes*sparse_types " \
  "dense_values*Tdense"
  return {
      {"ParseExample", parse_example, KILN_FEATURES},
      {"ParseExampleV2", parse_example_v2,
       KILN_FEATURES " ragged_values*ragged_value_types ragged_row_splits*ragged_split_types"},
      {"ParseSingleExample", parse_single_example, KILN_FEATURES},
      {"ParseSequenceExample", parse_sequence_example,
       KILN_CONTEXT KILN_LISTS " feature_list_dense_lengths*Nfeature_list_dense"},
      {"ParseSequenceExampleV2", parse_sequence_example_v2,
       KILN_CONTEXT "context_ragged_values*context_ragged_value_types "
                    "context_ragged_row_splits*context_ragged_split_types " KILN_LISTS
                    " feature_list_dense_lengths*Nfeature_list_dense "
                    "feature_list_ragged_values*feature_list_ragged_value_types "
                    "feature_list_ragged_outer_splits*feature_list_ragged_split_types "
                    "feature_list_ragged_inner_splits*feature_list_ragged_split_types"},
      {"ParseSingleSequenceExample", parse_single_sequence_example, KILN_CONTEXT KILN_LISTS},
  };
}

}  // namespace kiln::tf

// Ops on the text of strings.

#include <algorithm>
#include <numeric>

#include "compose/ops/segments.h"
#include "compose/ops/slicing.h"
#include "compose/text/regex.h"
#include "compose/text/strings.h"
#include "compose/text/unicode.h"
#include "import/tensorflow/ops/op_table.h"
#include "support/strings.h"

namespace kiln::tf {
namespace {

constexpr DType kIndex = DType::Int64;

int64_t counts_characters(const SourceNode& node) {
  return node.text("unit", "BYTE") == "UTF8_CHAR" ? 1 : 0;
}

Value string_length(Builder& b, const SourceNode& node) {
  return b.cast(map_strings(b, Routine::Length, kIndex, {node.input(0)}, {counts_characters(node)}),
                DType::Int32);
}

Value string_strip(Builder& b, const SourceNode& node) {
  return map_strings(b, Routine::Strip, DType::String, {node.input(0)});
}

Value substring(Builder& b, const SourceNode& node) {
  const Shape shape = Builder::common_shape(node.inputs(0, 3));
  const auto numbers = [&](Value x) {
    return b.cast(x.type().size() == 1 ? x : b.broadcast(x, shape), kIndex);
  };
  return map_strings(
      b, Routine::Substring, DType::String,
      {b.broadcast(node.input(0), shape), numbers(node.input(1)), numbers(node.input(2))},
      {counts_characters(node)});
}

template <bool kToCapitals>
Value string_case(Builder& b, const SourceNode& node) {
  return change_case(b, node.input(0), kToCapitals, !node.text("encoding", "").empty());
}

Value as_vector(Builder& b, Value x) {
  return b.require_shape(require_strings(x), {x.type().size()}, "the vector of strings");
}

Values string_split(Builder& b, const SourceNode& node) {
  const Values inputs{as_vector(b, node.input(0)),
                      require_one_string(b, node.input(1), "the delimiter")};
  return to_sparse(b, make_rows(b, Routine::SplitAtAny, {DType::String}, inputs,
                                {node.flag("skip_empty", true) ? 1 : 0}));
}

Values string_split_v2(Builder& b, const SourceNode& node) {
  return to_sparse(b, split_strings(b, as_vector(b, node.input(0)), node.input(1),
                                    node.integer("maxsplit", -1)));
}

Value string_join(Builder& b, const SourceNode& node) {
  return concatenate_strings(b, node.inputs(), node.text("separator", ""));
}

/// The first of the axes changes fastest.
Value reduce_join(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  std::vector<int> order;
  Shape kept_shape = x.shape();
  for (const int64_t axis : b.require_integers(node.input(1), "the axes to join")) {
    order.insert(order.begin(), normalize_axis(axis, x.rank()));
    kept_shape[order[0]] = 1;
  }
  const auto joined_axes = std::ssize(order);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(order, axis) == 0) {
      order.insert(order.begin(), axis);
    }
  }
  const Value moved = b.transpose(x, order);
  Shape rows(moved.shape().begin(), moved.shape().end() - joined_axes);
  rows.push_back(product(std::span(moved.shape()).last(joined_axes)));
  const Value y = join_strings(b, b.reshape(moved, rows), node.text("separator", ""));
  return node.flag("keep_dims", false) ? b.reshape(y, kept_shape) : y;
}

Value unsorted_segment_join(Builder& b, const SourceNode& node) {
  const Value x = require_strings(node.input(0));
  const Value ids = b.cast(node.input(1), kIndex);
  if (ids.rank() > x.rank()) {
    fail("the ids have more axes than the strings");
  }
  const Shape rest(x.shape().begin() + ids.rank(), x.shape().end());
  const Dim count = b.to_dim(node.input(2), {.lower = 0});
  const Dim width = product(rest);
  b.assert_all(b.logical_and(b.less_equal(b.integer(kIndex, 0), ids),
                             b.less(ids, b.from_dim(count, kIndex))),
               "a segment's id is out of range");
  // Each element of the result is a row, and a stable sort brings its words together.
  const Value rows =
      flatten(b, b.add(b.mul(b.expand_dims(flatten(b, ids), 1), b.from_dim(width, kIndex)),
                       b.iota(kIndex, width)));
  const Value order = b.top_k(b.unary(UnaryKind::Neg, rows), rows.dim(0))[1];
  const Value ends = b.scan(Combiner::Sum, segment_sizes(b, rows, count * width, kIndex), 0);
  return b.call({Routine::Join, {}, {{DType::String, joined({count}, rest)}}},
                {b.gather(b.reshape(x, rows.shape()), order),
                 text_constant(b, node.text("separator", "")), b.pad(ends, {1}, {0})})[0];
}

Values string_ngrams(Builder& b, const SourceNode& node) {
  const Value splits = node.input(1);
  const RaggedRows ngrams = make_ngrams(
      b,
      {as_vector(b, node.input(0)), b.require_shape(splits, {splits.type().size()}, "the splits")},
      {node.integers("ngram_widths"), node.text("separator"), node.text("left_pad"),
       node.text("right_pad"), node.integer("pad_width"), node.flag("preserve_short_sequences")});
  return {ngrams.values, b.cast(ngrams.splits, splits.dtype())};
}

/// The static ops have in an attribute what the others have in an input.
std::string text_of(Builder& b, const SourceNode& node, int input, std::string_view name) {
  return node.input_count() > 1 ? require_text(b, node.input(input), fmt::format("the {}", name))
                                : node.text(name);
}

Value full_match(Builder& b, const SourceNode& node) {
  return regex_match(b, node.input(0), text_of(b, node, 1, "pattern"));
}

Value replace(Builder& b, const SourceNode& node) {
  return regex_replace(b, node.input(0), text_of(b, node, 1, "pattern"),
                       text_of(b, node, 2, "rewrite"), node.flag("replace_global", true));
}

UnicodeOptions unicode_options(const SourceNode& node) {
  return {node.text("errors", "replace"), node.integer("replacement_char", 0xfffd),
          node.flag("replace_control_characters", false)};
}

Values unicode_decode(Builder& b, const SourceNode& node) {
  const RaggedRows points =
      decode_unicode(b, node.input(0), node.text("input_encoding"), unicode_options(node));
  return {b.cast(points.splits, node.dtype("Tsplits", kIndex)), points.values, points.others};
}

Value unicode_encode(Builder& b, const SourceNode& node) {
  return encode_unicode(b, {node.input(0), flatten(b, node.input(1))}, node.text("output_encoding"),
                        unicode_options(node));
}

Value unicode_transcode(Builder& b, const SourceNode& node) {
  const RaggedRows points =
      decode_unicode(b, node.input(0), node.text("input_encoding"), unicode_options(node));
  return b.reshape(encode_unicode(b, points, node.text("output_encoding"), {}, true),
                   node.input(0).shape());
}

Value as_string(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const std::string fill = node.text("fill", "");
  NumberFormat format{.precision = node.integer("precision", -1),
                      .width = node.integer("width", -1),
                      .flag = fill.empty() ? '\0' : fill[0]};
  if (x.dtype() == DType::String && format.width <= 0) {
    return x;
  }
  if (node.flag("shortest", false) || node.flag("scientific", false)) {
    format.conversion = node.flag("shortest", false) ? 'g' : 'e';
  }
  return format_numbers(b, x, format);
}

Value string_to_number(Builder& b, const SourceNode& node) {
  return parse_numbers(b, node.input(0), node.dtype("out_type", DType::Float32));
}

}  // namespace

OpRows string_ops() {
  return {
      {"AsString", as_string},
      {"ReduceJoin", reduce_join},
      {"RegexFullMatch", full_match},
      {"RegexReplace", replace},
      {"StaticRegexFullMatch", full_match},
      {"StaticRegexReplace", replace},
      {"StringJoin", string_join},
      {"StringLength", string_length},
      {"StringLower", string_case<false>},
      {"StringNGrams", string_ngrams, "ngrams ngrams_splits"},
      {"StringSplit", string_split, "indices values shape"},
      {"StringSplitV2", string_split_v2, "indices values shape"},
      {"StringStrip", string_strip},
      {"StringToNumber", string_to_number},
      {"StringUpper", string_case<true>},
      {"Substr", substring},
      {"UnicodeDecode", unicode_decode, "row_splits char_values"},
      {"UnicodeDecodeWithOffsets", unicode_decode, "row_splits char_values char_to_byte_starts"},
      {"UnicodeEncode", unicode_encode},
      {"UnicodeTranscode", unicode_transcode},
      {"UnsortedSegmentJoin", unsorted_segment_join},
  };
}

}  // namespace kiln::tf

// Layers that turn text and other categories into ids.

#include <algorithm>
#include <numeric>

#include "compose/ops/indexing.h"
#include "compose/ops/segments.h"
#include "compose/ops/slicing.h"
#include "compose/text/hashing.h"
#include "compose/text/regex.h"
#include "compose/text/strings.h"
#include "compose/text/tables.h"
#include "compose/text/unicode.h"
#include "import/keras/functions/operands.h"
#include "import/keras/layers/categories.h"
#include "import/keras/layers/layer_table.h"
#include "import/keras/layers/vocabulary.h"

namespace kiln::keras {
namespace {

constexpr DType kId = DType::Int64;

/// The older names of the modes are Keras' own.
std::string output_mode(Call& call) {
  const std::string mode =
      call.config.choice("output_mode", "int one_hot multi_hot binary count tf_idf tf-idf", "int");
  return mode == "binary" ? "multi_hot" : (mode == "tf-idf" ? "tf_idf" : mode);
}

/// Floats have not been cast to the layer's type.
Values plain_inputs(Call& call) {
  Values values;
  for (const TensorPtr& tensor : call.argument(0, "").tensors()) {
    values.push_back(tensor->value);
  }
  return values;
}

/// With the layer's salt, if it has one.
Value bucket_of(Call& call, Value x, int64_t buckets) {
  Builder& b = call.b;
  Value key;
  if (const Json salt = unwrapped(call.config.json("salt")); !salt.is_null()) {
    const std::vector<int64_t> words{(salt.is_list() ? salt.at(0) : salt).integer(),
                                     (salt.is_list() ? salt.at(1) : salt).integer()};
    key = b.constant(Array::from_integers(kId, {2}, words));
  }
  const Value texts = x.dtype() == DType::String ? x : format_numbers(b, b.cast(x, kId));
  return to_buckets(b, hash_strings(b, texts, key), buckets);
}

/// What an IndexLookup of Keras does.
class Lookup {
 public:
  Lookup(Call& call, LookupSettings settings)
      : call_(call), b_(call.b), mode_(output_mode(call)), settings_(std::move(settings)) {
    call.config.ignore(
        "idf_weights max_tokens pad_to_max_tokens oov_method salt has_input_vocabulary");
    refuse_sparse_result(call);
    if (const std::string encoding = call.config.text("encoding", "utf-8");
        encoding != "utf-8" && encoding != "utf8") {
      fail("Tensorkiln reads only vocabularies in UTF-8");
    }
    settings_.gives_ids = mode_ == "int";
    vocabulary_ = read_vocabulary(call, settings_);
  }

  bool gives_ids() const { return settings_.gives_ids; }

  /// A masked token that gets no id gets `depth`, and so counts for nothing.
  Value ids_of(Value x) {
    x = settings_.dtype == DType::String ? require_strings(x) : b_.cast(x, kId);
    const Value positions = find_positions(b_, vocabulary_.tokens, x, -1);
    const Value is_known = b_.less_equal(number(0), positions);
    const Value is_masked =
        settings_.mask.is_null() ? b_.scalar(DType::Bool, 0) : b_.equal(x, token(settings_.mask));
    if (settings_.unknown_count == 0) {
      b_.assert_all(b_.logical_or(is_known, is_masked),
                    "a token is not in the vocabulary, and num_oov_indices is 0");
    }
    const Value ids = b_.select(is_known, b_.add(positions, number(settings_.first_token())),
                                b_.add(unknown_ids(x), number(settings_.first_unknown())));
    return b_.select(is_masked, number(gives_ids() ? 0 : depth()), ids);
  }

  Value tokens_of(Value x) {
    const Value ids = b_.cast(x, kId);
    const Value count = number(vocabulary_.tokens.size());
    const Value positions = b_.sub(ids, number(settings_.first_token()));
    const Value is_known =
        b_.logical_and(b_.less_equal(number(0), positions), b_.less(positions, count));
    const Value all = b_.pad(b_.constant(vocabulary_.tokens), {0}, {1}, token(settings_.unknown));
    const Value tokens = b_.gather(all, b_.select(is_known, positions, count));
    return settings_.mask.is_null()
               ? tokens
               : b_.select(b_.equal(ids, number(0)), token(settings_.mask), tokens);
  }

  Value encode(Value ids) {
    if (gives_ids()) {
      return ids;
    }
    if (mode_ == "one_hot" || ids.rank() > 2) {
      return weigh(encode_categories(call_, ids, depth(), dtype()));
    }
    const Dim count = ids.rank() == 2 ? ids.dim(0) : 1;
    const Value rows =
        b_.broadcast(iota_column(b_, kId, count, 1), {count, ids.rank() > 0 ? ids.dim(-1) : 1});
    const Value counts = encode_rows(flatten(b_, ids), flatten(b_, rows), count);
    return ids.rank() == 2 ? counts : flatten(b_, counts);
  }

  /// For vectors of ids and of the row that each is in.
  Value encode_rows(Value ids, Value rows, const Dim& count) {
    const Value weights = b_.cast(b_.less(ids, number(depth())), dtype());
    const Value places = b_.stack({rows, b_.min(ids, number(depth() - 1))}, 1);
    return weigh(b_.scatter_nd(mode_ == "multi_hot" ? Combiner::Max : Combiner::Sum,
                               b_.full(dtype(), {count, depth()}, 0), places, weights));
  }

 private:
  Value number(int64_t value) { return b_.integer(kId, value); }
  Value token(const Json& value) { return b_.constant(to_token(value, settings_.dtype)); }

  int64_t depth() {
    return call_.config.flag("pad_to_max_tokens", false)
               ? call_.config.integer("max_tokens")
               : settings_.first_token() + vocabulary_.tokens.size();
  }

  DType dtype() const {
    if (mode_ == "tf_idf" || call_.policy.compute == DType::String) {
      return DType::Float32;
    }
    return call_.release.is_keras3() ? kId : call_.policy.compute;
  }

  Value unknown_ids(Value x) {
    if (settings_.unknown_count <= 1) {
      return number(0);
    }
    return settings_.dtype == DType::String || call_.config.text("oov_method", "") == "farmhash"
               ? bucket_of(call_, x, settings_.unknown_count)
               : b_.binary(BinaryKind::FloorMod, x, number(settings_.unknown_count));
  }

  Value weigh(Value counts) {
    if (mode_ != "tf_idf") {
      return counts;
    }
    Value weights = call_.has_weight("idf_weights")
                        ? call_.weight("idf_weights")
                        : to_value(b_, to_argument(call_.config.json("idf_weights")));
    weights = flatten(b_, b_.cast(weights, DType::Float32));
    if (!call_.has_weight("idf_weights") && !vocabulary_.lists_special_tokens) {
      weights =
          b_.pad(weights, {settings_.first_token()}, {0}, b_.reduce_all(Combiner::Mean, weights));
    }
    return b_.mul(counts, b_.pad(weights, {0}, {depth() - weights.dim(0)}));
  }

  Call& call_;
  Builder& b_;
  std::string mode_;
  LookupSettings settings_;
  Vocabulary vocabulary_;
};

template <DType kTokens>
Value lookup(Call& call) {
  call.config.ignore("vocabulary_dtype");
  Lookup table(call, {kTokens, call.config.json("mask_token"), call.config.json("oov_token"),
                      std::max<int64_t>(call.config.integer("num_oov_indices", 1), 0)});
  const Value x = plain_inputs(call).at(0);
  return call.config.flag("invert", false) ? table.tokens_of(x) : table.encode(table.ids_of(x));
}

Value standardized(Call& call, Value x) {
  const std::string steps = call.config.choice(
      "standardize", "none lower strip_punctuation lower_and_strip_punctuation", "none");
  x = steps.starts_with("lower") ? change_case(call.b, x, false, false) : x;
  return steps.ends_with("punctuation") ? regex_replace(call.b, x, "[[:punct:]]", "") : x;
}

/// A number stands for all widths up to it.
std::vector<int64_t> ngram_widths(Call& call) {
  std::vector<int64_t> widths = call.config.integers("ngrams", std::vector<int64_t>());
  if (call.config.json("ngrams").is_integer()) {
    widths.resize(std::clamp<int64_t>(widths[0], 0, 1 << 16));
    std::iota(widths.begin(), widths.end(), 1);
  }
  return widths;
}

Value text_vectorization(Call& call) {
  Builder& b = call.b;
  if (call.config.flag("ragged", false)) {
    fail(
        "Tensorkiln does not support a ragged result here\nhint: export the model as a SavedModel");
  }
  Lookup table(call, {DType::String, Json::from_text(""), Json::from_text("[UNK]")});
  Value x = standardized(call, require_strings(call.input()));
  const std::string split = call.config.choice("split", "none whitespace character", "none");
  const std::vector<int64_t> widths = ngram_widths(call);
  const std::optional<Dim> length =
      call.config.has("output_sequence_length")
          ? std::optional<Dim>(call.config.integer("output_sequence_length"))
          : std::nullopt;
  if (split == "none" && widths.empty() && !length) {
    return table.encode(table.ids_of(x));
  }

  RaggedRows words;
  if (split == "none") {
    x = x.rank() == 0 ? b.expand_dims(x, 0) : x;
    const Dim count = product(std::span(x.shape()).first(x.rank() - 1));
    words = {flatten(b, x), b.mul(b.iota(kId, count + 1), b.from_dim(x.dim(-1), kId))};
  } else {
    x = x.rank() > 1 ? b.squeeze(x, {-1}) : x;
    words =
        split == "character" ? split_characters(b, x) : split_strings(b, x, text_constant(b, ""));
  }
  const Shape rows(x.shape().begin(), x.shape().end() - (split == "none" ? 1 : 0));
  words = widths.empty() ? words : make_ngrams(b, words, {widths});
  words.values = table.ids_of(words.values);
  if (output_mode(call) == "one_hot") {
    fail("Tensorkiln does not support one_hot for split text");
  }
  const Value y = table.gives_ids()
                      ? to_padded(b, words, b.integer(kId, 0), length)
                      : table.encode_rows(words.values,
                                          flatten(b, b.slice_axis(to_sparse(b, words)[0], 1, 0, 1)),
                                          product(rows));
  return b.reshape(y, joined(rows, {y.dim(1)}));
}

/// The result of a layer that hashes.
Value encode_bins(Call& call, Value ids) {
  refuse_sparse_result(call);
  const DType dtype = call.policy.compute;
  return output_mode(call) == "int"
             ? call.b.cast(ids, dtype)
             : encode_categories(call, ids, call.config.integer("num_bins"), dtype);
}

Value hashing(Call& call) {
  Builder& b = call.b;
  Value x = plain_inputs(call).at(0);
  if (call.release.is_keras3() && output_mode(call) == "one_hot" && x.rank() > 0 &&
      x.dim(-1) == 1) {
    x = b.squeeze(x, {-1});
  }
  const int64_t bins = call.config.integer("num_bins");
  if (!call.config.has("mask_value") || bins <= 1) {
    return encode_bins(call, bucket_of(call, x, bins));
  }
  const Value mask = b.constant(to_token(call.config.json("mask_value"), x.dtype()));
  return encode_bins(call, b.select(b.equal(x, b.cast(mask, x.dtype())), b.integer(kId, 0),
                                    b.add(bucket_of(call, x, bins - 1), 1)));
}

Value hashed_crossing(Call& call) {
  Builder& b = call.b;
  Value hashes = b.integer(DType::UInt64, kCrossKey);
  for (const Value x : plain_inputs(call)) {
    hashes = mix_hashes(b, hashes, feature_hashes(b, x));
  }
  return encode_bins(call, to_buckets(b, hashes, call.config.integer("num_bins")));
}

}  // namespace

LayerRows text_layers() {
  return {
      {"HashedCrossing", hashed_crossing},       {"Hashing", hashing},
      {"IntegerLookup", lookup<DType::Int64>},   {"StringLookup", lookup<DType::String>},
      {"TextVectorization", text_vectorization},
  };
}

}  // namespace kiln::keras

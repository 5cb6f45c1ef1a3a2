#include "compose/ops/random.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

/// The values of the `alg` operand that mean Philox on a CPU.
constexpr int64_t kPhilox = 1;
constexpr int64_t kAutomatic = 3;

Shape shape_operand(Builder& b, const SourceNode& node) {
  return b.to_dims(node.input(0), {.lower = 0});
}

// The three ways in which an op gets its stream.

RandomStream from_session(Builder& b, const SourceNode& node, const Dim& blocks) {
  return session_stream(b, node.integer("seed", 0), node.integer("seed2", 0), blocks);
}

RandomStream from_seeds(Builder& b, const SourceNode& node, const Dim& /*blocks*/) {
  return stateless_stream(b, node.input(1));
}

RandomStream from_key(Builder& b, const SourceNode& node, const Dim& /*blocks*/) {
  const int64_t algorithm = b.require_integer(node.input(3), "the random algorithm");
  if (algorithm != kPhilox && algorithm != kAutomatic) {
    fail("of the random algorithms only Philox is supported, not number {}", algorithm);
  }
  const auto element = [&](int input, int index) {
    return b.cast(b.reshape(b.slice_axis(node.input(input), 0, index, 1), {}), DType::UInt64);
  };
  return {element(1, 0), element(2, 0), element(2, 1)};
}

template <auto stream, auto distribution, DType fallback = DType::Float32>
Value draw(Builder& b, const SourceNode& node) {
  const Shape shape = shape_operand(b, node);
  return distribution(b, stream(b, node, reserved_for_values(product(shape))),
                      node.dtype("dtype", fallback), shape);
}

template <auto stream>
Value draw_integers(Builder& b, const SourceNode& node) {
  const Shape shape = shape_operand(b, node);
  return random_integers(b, stream(b, node, reserved_for_values(product(shape))), node.input(-2),
                         node.input(-1), shape);
}

Value multinomial(Builder& b, const SourceNode& node) {
  const Value logits = node.input(0);
  const Dim samples = b.to_dim(node.input(1), {.lower = 0});
  return random_classes(b, from_session(b, node, reserved_for_classes(logits.dim(0), samples)),
                        logits, samples, node.dtype("output_dtype", DType::Int64));
}

Value shuffle(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  // With at most one row or one element, TensorFlow draws nothing.
  const Dim words = x.rank() == 0 ? 0 : is_less(1, x.type().size()) * (x.dim(0) - 1);
  return random_shuffle(b, from_session(b, node, ceil_div(words, 4)), x);
}

Value algorithm(Builder& b, const SourceNode& /*node*/) {
  return b.integer(DType::Int32, kPhilox);
}

Values key_and_counter(Builder& b, const SourceNode& node) {
  const RandomStream stream = stateless_stream(b, node.input(0));
  return {b.reshape(stream.key, {1}), b.stack({stream.counter_low, stream.counter_high}, 0)};
}

Values key_counter_and_algorithm(Builder& b, const SourceNode& node) {
  Values results = key_and_counter(b, node);
  results.push_back(algorithm(b, node));
  return results;
}

}  // namespace

OpRows random_ops() {
  return {
      {"Multinomial", multinomial},
      {"RandomShuffle", shuffle},
      {"RandomStandardNormal", draw<from_session, random_normal>},
      {"RandomUniform", draw<from_session, random_uniform>},
      {"RandomUniformInt", draw_integers<from_session>},
      {"StatelessRandomGetAlg", algorithm},
      {"StatelessRandomGetKeyCounter", key_and_counter, "key counter"},
      {"StatelessRandomGetKeyCounterAlg", key_counter_and_algorithm, "key counter alg"},
      {"StatelessRandomNormal", draw<from_seeds, random_normal>},
      {"StatelessRandomNormalV2", draw<from_key, random_normal>},
      {"StatelessRandomUniform", draw<from_seeds, random_uniform>},
      {"StatelessRandomUniformFullInt", draw<from_seeds, random_bits, DType::UInt64>},
      {"StatelessRandomUniformFullIntV2", draw<from_key, random_bits, DType::UInt64>},
      {"StatelessRandomUniformInt", draw_integers<from_seeds>},
      {"StatelessRandomUniformIntV2", draw_integers<from_key>},
      {"StatelessRandomUniformV2", draw<from_key, random_uniform>},
      {"StatelessTruncatedNormal", draw<from_seeds, random_truncated_normal>},
      {"StatelessTruncatedNormalV2", draw<from_key, random_truncated_normal>},
      {"TruncatedNormal", draw<from_session, random_truncated_normal>},
  };
}

}  // namespace kiln::tf

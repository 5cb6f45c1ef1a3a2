#include "compose/ops/random.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

RandomStream stream_of(Builder& b, const SourceOp& source, const Dim& blocks) {
  return session_stream(b, source.options().seeds[0], source.options().seeds[1], blocks);
}

template <Value (*kDraw)(Builder&, const RandomStream&, DType, const Shape&)>
Value import_draw(Builder& b, const SourceOp& source) {
  const Shape shape = b.to_dims(source.input(0, 1), {.lower = 0});
  // Unlike TensorFlow, TFLite goes on from the last block that it used.
  const Dim blocks = ceil_div(product(shape), 4);
  return kDraw(b, stream_of(b, source, blocks), source.output_dtype(), shape);
}

Value import_multinomial(Builder& b, const SourceOp& source) {
  const Value logits = source.input(0, 2);
  const Dim samples = b.to_dim(source.input(1), {.lower = 0});
  const Dim reserved = reserved_for_classes(logits.dim(0), samples);
  return random_classes(b, stream_of(b, source, reserved), logits, samples, source.output_dtype());
}

}  // namespace

OpRows random_ops() {
  return {
      {"MULTINOMIAL", import_multinomial},
      {"RANDOM_STANDARD_NORMAL", import_draw<random_normal>},
      {"RANDOM_UNIFORM", import_draw<random_uniform>},
  };
}

}  // namespace kiln::tflite

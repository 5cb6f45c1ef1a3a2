#include "import/tflite/file/tensors.h"
#include "import/tflite/ops/layers.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

/// Shuffled weights are stored in tiles of 4 by 16, as signed bytes.
Value unshuffle(Builder& b, Value weights) {
  const Shape& shape = weights.shape();
  const Value tiles = b.reshape(b.bitcast(weights, DType::Int8),
                                {floor_div(shape[0], 4), floor_div(shape[1], 16), 4, 16});
  return with_zero_point(b, b.reshape(b.transpose(tiles, {0, 2, 1, 3}), shape), 0);
}

/// The op's input as rows of `depth`, with any leading axes that it keeps.
Value input_rows(Builder& b, const SourceOp& source, const Dim& depth) {
  const Value x = source.input(0);
  const bool keeps_axes = source.options().keep_dims;
  if (x.rank() < 2 || (!keeps_axes && x.dim(-1) != depth)) {
    return b.reshape(x, {-1, depth});
  }
  return keeps_axes ? x : b.reshape(x, {product(std::span(x.shape()).first(x.rank() - 1)), depth});
}

Value finish_floats(Builder& b, const SourceOp& source, Value sums) {
  return activate(b, add_bias(b, sums, source.optional_input(2)), source.options().activation);
}

Value finish_integers(Builder& b, const SourceOp& source, Value sums, Value x,
                      const Weights& weights) {
  return finish_quantized(b, source, sums, x, weights, source.optional_input(2),
                          ScaleProduct::Float32);
}

Value dense_layer(Builder& b, const SourceOp& source) {
  Weights weights = weights_for(b, source.input(0), source.input(1, 2), 0);
  if (source.options().shuffled_weights) {
    weights.values = unshuffle(b, weights.values);
  }
  const Value x = input_rows(b, source, weights.values.dim(1));
  if (is_quantized(x)) {
    return finish_integers(b, source, b.matmul(x, weights.values, false, true), x, weights);
  }
  return finish_floats(b, source, real_product(b, x, weights, source.options().asymmetric));
}

Value narrow_layer(Builder& b, const SourceOp& source, const NarrowWeights& narrow) {
  const NarrowMatrix& matrix = narrow.matrix;
  const Value x = input_rows(b, source, matrix.depth());
  if (narrow.are_dequantized || matrix.has_zero_points()) {
    return finish_floats(b, source, matrix.product(b, x));
  }
  const bool has_blocks = narrow.tensor->blocks.has_value();
  const Weights weights{.scales = has_blocks ? std::vector<float>()
                                             : quantization_of(*narrow.tensor)->scales};
  if (is_quantized(x)) {
    return finish_integers(b, source, matrix.integer_product(b, x), x, weights);
  }
  // With blocks, TFLite gives the input a zero point whatever the options say.
  const DynamicQuantization rows(b, x, -1, has_blocks || source.options().asymmetric);
  return finish_floats(b, source, rows.multiply(x, matrix, weights));
}

Value import_fully_connected(Builder& b, const SourceOp& source) {
  const NarrowWeights* narrow = source.narrow_weights();
  const Value result =
      narrow != nullptr ? narrow_layer(b, source, *narrow) : dense_layer(b, source);
  return source.options().keep_dims && source.input(0).rank() == 1 ? b.squeeze(result, {0})
                                                                   : result;
}

Value import_batch_matmul(Builder& b, const SourceOp& source) {
  const Options& options = source.options();
  const Value x = source.input(0);
  const Value y = source.input(1);
  const auto multiply = [&](Value left, Value right) {
    return b.matmul(left, right, options.transpose_a, options.transpose_b);
  };
  if (x.dtype() == DType::Int8 && source.output_dtype() == DType::Int32) {
    // TFLite ignores the zero points here.
    const auto operand = [&](Value stored) {
      const bool is_centered = is_quantized(stored) && !source.repeats_faults();
      return with_zero_point(b, stored, is_centered ? encoding_of(stored).zero_point : 0);
    };
    return multiply(operand(x), operand(y));
  }
  const Weights weights = weights_for(b, x, y, options.transpose_b ? -2 : -1);
  if (is_quantized(x)) {
    return finish_quantized(b, source, multiply(x, weights.values), x, weights, {},
                            ScaleProduct::Float32);
  }
  if (!weights.is_quantized()) {
    return multiply(x, weights.values);
  }
  const Value rows = options.transpose_a ? b.move_axis(x, -1, -2) : x;
  return real_product(b, rows, weights, options.asymmetric, options.transpose_b);
}

}  // namespace

OpRows dense_ops() {
  return {
      {"BATCH_MATMUL", import_batch_matmul},
      {"FULLY_CONNECTED", import_fully_connected},
  };
}

}  // namespace kiln::tflite

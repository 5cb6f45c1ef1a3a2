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

Value import_fully_connected(Builder& b, const SourceOp& source) {
  const Options& options = source.options();
  Value x = source.input(0);
  Weights weights = weights_for(b, x, source.input(1, 2), 0);
  if (options.shuffled_weights) {
    weights.values = unshuffle(b, weights.values);
  }
  const Dim depth = weights.values.dim(1);
  const bool is_vector = options.keep_dims && x.rank() == 1;
  if (x.rank() < 2 || (!options.keep_dims && x.dim(-1) != depth)) {
    x = b.reshape(x, {-1, depth});
  } else if (!options.keep_dims) {
    x = b.reshape(x, {product(std::span(x.shape()).first(x.rank() - 1)), depth});
  }

  const Value bias = source.optional_input(2);
  Value result;
  if (is_quantized(x)) {
    result = finish_quantized(b, source, b.matmul(x, weights.values, false, true), x, weights, bias,
                              ScaleProduct::Float32);
  } else {
    const Value sums = add_bias(b, real_product(b, x, weights, options.asymmetric), bias);
    result = activate(b, sums, options.activation);
  }
  return is_vector ? b.squeeze(result, {0}) : result;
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

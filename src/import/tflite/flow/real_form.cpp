#include "import/tflite/flow/real_form.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "import/tflite/file/tensors.h"

namespace kiln::tflite {
namespace {

/// Whether `x` stands for real numbers. Some files give plain integers a scale of zero.
bool is_scaled(Value x) {
  return x && is_quantized(x) &&
         std::ranges::any_of(x.type().quantization->scales, [](float scale) { return scale > 0; });
}

Values scaled_inputs(const SourceOp& source) {
  Values inputs;
  for (size_t i = 0; i < source.input_count(); ++i) {
    if (const Value x = source.optional_input(i); is_scaled(x)) {
      inputs.push_back(x);
    }
  }
  return inputs;
}

/// Whether the tensor has 16 bits at most, and one scale.
bool has_one_scale(const Tensor& tensor) {
  const auto quantization = quantization_of(tensor);
  return quantization && !quantization->per_axis() && quantization->scales[0] > 0 &&
         size_of(dtype_of(tensor)) <= 2;
}

bool has_zero_point(Value x) {
  return is_scaled(x) && std::ranges::any_of(x.type().quantization->zero_points,
                                             [](int64_t point) { return point != 0; });
}

bool output_is(const SourceOp& source, double scale, int32_t zero_point) {
  const Encoding declared = source.declared_encoding();
  Encoding usual = declared;
  usual.scale = static_cast<float>(scale);
  usual.zero_point = zero_point;
  return declared.agrees_with(usual);
}

/// The number of values that the output's type has.
double output_levels(const SourceOp& source) {
  return std::ldexp(1, 8 * size_of(source.output_dtype()));
}

/// Whether Int32 may be too small for a sum of `count` of x's values, each raised to `power`.
bool sum_may_overflow(Value x, double count, int power = 1) {
  return std::ldexp(count, 8 * size_of(x.dtype()) * power) >= 0x1p31;
}

double longest_row(Value x) {
  return static_cast<double>(x.dim(-1).bounds().upper);
}

// What each kind of op takes for granted. These are true where that does not hold, and are asked
// only of ops that have a scaled input.

/// For ops that pass stored values on.
bool encodings_differ(const SourceOp& source) {
  const Values inputs = scaled_inputs(source);
  const auto is_per_axis = [](Value x) { return x.type().quantization->per_axis(); };
  for (int64_t i = 0; i < source.output_count(); ++i) {
    if (has_one_scale(source.output_tensor(i)) && std::ranges::any_of(inputs, [&](Value x) {
          return is_per_axis(x) || !encoding_of(x).agrees_with(source.declared_encoding(i));
        })) {
      return true;
    }
  }
  return false;
}

/// For ops that also take a stored zero for a real one.
bool zeros_or_encodings_differ(const SourceOp& source) {
  return std::ranges::any_of(scaled_inputs(source), has_zero_point) || encodings_differ(source);
}

/// For kernels that work on stored values, or lose bits between their steps, under any scales.
bool has_scaled_output(const SourceOp& source) {
  return has_one_scale(source.output_tensor());
}

/// The kernel keeps eight fractional bits, only the sign from a scale of 1 on, and ignores the
/// scales of Int16.
bool compares_inexactly(const SourceOp& /*source*/) {
  return true;
}

/// A float layer takes its weights' bytes as signed, and symmetric about zero.
bool has_asymmetric_weights(const SourceOp& source) {
  const Value weights = source.input(1);
  return is_float(source.output_dtype()) && is_scaled(weights) &&
         !source.options().shuffled_weights && has_zero_point(weights);
}

/// Whether some input of bytes makes a layer's sum overflow Int32. Each row of the weights, which
/// is all that follows their first axis, makes one sum.
bool has_heavy_rows(const SourceOp& source) {
  constexpr double kMostSteps = 255;
  const Value weights = source.input(1);
  const Array* values = weights.constant();
  if (values == nullptr || values->rank() < 2 || values->size() == 0 || !is_scaled(weights) ||
      !is_scaled(source.input(0)) || size_of(source.input(0).dtype()) != 1) {
    return false;
  }
  const int64_t length = values->size() / values->shape()[0];
  if (!sum_may_overflow(weights, static_cast<double>(length), 2)) {
    return false;
  }
  const auto zero = static_cast<double>(weights.type().quantization->zero_points[0]);
  for (int64_t start = 0; start < values->size(); start += length) {
    double total = 0;
    for (int64_t i = start; i < start + length; ++i) {
      total += std::abs(values->double_at(i) - zero);
    }
    if (total * kMostSteps >= 0x1p31) {
      return true;
    }
  }
  return false;
}

bool has_unusual_table(const SourceOp& source) {
  return is_float(source.output_dtype())
             ? has_zero_point(source.input(1)) || size_of(source.input(1).dtype()) != 1
             : encodings_differ(source);
}

bool has_unusual_average(const SourceOp& source) {
  const auto& window = source.options().window;
  const Value x = source.input(0, 4);
  const auto taps = [&](int axis) {
    return static_cast<double>(std::min<int64_t>(window.at(axis), x.dim(axis).bounds().upper));
  };
  return encodings_differ(source) || sum_may_overflow(x, taps(1) * taps(2));
}

bool has_long_sum(const SourceOp& source) {
  const Value x = source.input(0);
  const Array* axes = source.input(1).constant();
  if (axes == nullptr || !is_integer(axes->dtype()) || x.rank() == 0) {
    return false;
  }
  Shape summed(x.rank(), 1);
  for (const int64_t axis : axes->integers()) {
    summed[normalize_axis(axis, x.rank())] = x.dim(axis);
  }
  return sum_may_overflow(x, static_cast<double>(product(summed).bounds().upper));
}

bool has_unusual_softmax(const SourceOp& source) {
  const Value x = source.input(0);
  if (x.dtype() == DType::Int16) {
    return !output_is(source, 0x1p-15, 0);
  }
  return !output_is(source, 1 / output_levels(source), source.declared_encoding().lowest);
}

/// The 8-bit kernel's sum of exponentials saturates at 4,096.
bool has_unusual_log_softmax(const SourceOp& source) {
  const Value x = source.input(0);
  return size_of(x.dtype()) == 1 &&
         (!source.exact() || longest_row(x) >= 4096 ||
          !output_is(source, 1.0 / 16, source.declared_encoding().highest));
}

bool has_unusual_l2_norm(const SourceOp& source) {
  const Value x = source.input(0);
  return !source.exact() || sum_may_overflow(x, longest_row(x), 2) ||
         !output_is(source, 0x1p-7, source.declared_encoding().lowest + 128);
}

/// For Int16 LOGISTIC and TANH, whose results have 15 fractional bits.
bool has_unusual_fraction(const SourceOp& source) {
  const Value x = source.input(0);
  return x.dtype() == DType::Int16 &&
         (has_zero_point(x) || encoding_of(x).scale > 1 || !output_is(source, 0x1p-15, 0));
}

/// Int16 functions interpolate between samples that lie 128 steps apart, which cannot follow a
/// function that is steep at zero.
bool is_sampled(const SourceOp& source) {
  return source.input(0).dtype() == DType::Int16;
}

/// The samples suit a smooth function while they are close, and the output has no zero point.
bool has_unusual_samples(const SourceOp& source) {
  if (!is_sampled(source)) {
    return false;
  }
  const Encoding output = source.declared_encoding();
  return encoding_of(source.input(0)).scale > std::min(0x1p-10F, 2 * output.scale) ||
         output.zero_point != 0;
}

/// Fixed point runs out of bits where one step of an input is very many of the output.
bool magnifies(const SourceOp& source) {
  return has_scaled_output(source) && std::ranges::any_of(scaled_inputs(source), [&](Value x) {
           return x.type().quantization->scales[0] > 256 * source.declared_encoding().scale;
         });
}

/// Signed images are sampled at multiples of a stride with ten fractional bits, whose error adds
/// up.
bool samples_drift(const SourceOp& source) {
  const Value x = source.input(0, 4);
  const Array* size = source.input(1).constant();
  if (x.dtype() == DType::UInt8) {
    return false;
  }
  if (size == nullptr || size->size() != 2 || !x.dim(1).is_constant() || !x.dim(2).is_constant()) {
    return true;
  }
  // In pixels: four steps, where neighbours lie at both ends of the range.
  const double tolerated = 4 / output_levels(source);
  const double corner = source.options().align_corners ? 1 : 0;
  const auto drifts = [&](int axis) {
    const double from = static_cast<double>(x.dim(axis + 1).value()) - corner;
    const double to = size->double_at(axis) - corner;
    return to > 0 && std::abs((std::round(from / to * 1024) / 1024 * to) - from) > tolerated;
  };
  return drifts(0) || drifts(1);
}

/// From Int16 to 8 bits, the kernel takes every tensor to span -1 to 1.
bool narrows_product(const SourceOp& source) {
  return source.input(0).dtype() == DType::Int16 && source.output_dtype() != DType::Int16;
}

using Doubt = bool (*)(const SourceOp&);

std::multimap<std::string_view, Doubt> make_doubts() {
  std::multimap<std::string_view, Doubt> doubts;
  const auto add = [&](Doubt doubt, std::initializer_list<std::string_view> ops) {
    for (const std::string_view op : ops) {
      doubts.emplace(op, doubt);
    }
  };
  add(encodings_differ, {"BATCH_TO_SPACE_ND",
                         "BROADCAST_TO",
                         "DEPTH_TO_SPACE",
                         "DILATE",
                         "DYNAMIC_UPDATE_SLICE",
                         "EXPAND_DIMS",
                         "FILL",
                         "GATHER",
                         "GATHER_ND",
                         "MATRIX_SET_DIAG",
                         "MAXIMUM",
                         "MAX_POOL_2D",
                         "MINIMUM",
                         "MIRROR_PAD",
                         "ONE_HOT",
                         "PAD",
                         "PADV2",
                         "REDUCE_MAX",
                         "REDUCE_MIN",
                         "RESHAPE",
                         "RESIZE_BILINEAR",
                         "RESIZE_NEAREST_NEIGHBOR",
                         "REVERSE_SEQUENCE",
                         "REVERSE_V2",
                         "SELECT",
                         "SELECT_V2",
                         "SLICE",
                         "SPACE_TO_BATCH_ND",
                         "SPACE_TO_DEPTH",
                         "SPARSE_TO_DENSE",
                         "SPLIT",
                         "SPLIT_V",
                         "SQUEEZE",
                         "STRIDED_SLICE",
                         "TILE",
                         "TOPK_V2",
                         "TRANSPOSE",
                         "UNIQUE",
                         "UNPACK",
                         "ZEROS_LIKE"});
  add(zeros_or_encodings_differ, {"HASHTABLE_LOOKUP", "MATRIX_DIAG", "WHERE"});
  add(has_scaled_output, {"DIV", "FLOOR_DIV", "FLOOR_MOD", "REDUCE_PROD", "SCATTER_ND"});
  add(compares_inexactly,
      {"BUCKETIZE", "EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"});
  add(has_asymmetric_weights,
      {"BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"});
  add(has_heavy_rows, {"CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"});
  add(has_unusual_table, {"EMBEDDING_LOOKUP"});
  add(has_unusual_average, {"AVERAGE_POOL_2D"});
  add(has_long_sum, {"MEAN", "SUM"});
  add(has_unusual_softmax, {"SOFTMAX"});
  add(has_unusual_log_softmax, {"LOG_SOFTMAX"});
  add(has_unusual_l2_norm, {"L2_NORMALIZATION"});
  add(has_unusual_fraction, {"LOGISTIC", "TANH"});
  add(has_unusual_samples, {"COS", "ELU", "EXP", "GELU", "SIN"});
  add(is_sampled, {"LOG", "RSQRT", "SQRT"});
  add(magnifies, {"ABS", "ADD", "HARD_SWISH", "LEAKY_RELU", "MEAN", "MUL", "NEG", "PRELU", "RELU",
                  "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "SQUARED_DIFFERENCE", "SUB", "SUM"});
  add(samples_drift, {"RESIZE_BILINEAR"});
  add(narrows_product, {"MUL"});
  return doubts;
}

/// Layers are not among these: they apply any activation to their integer sums.
bool only_clamps(std::string_view op) {
  static constexpr std::array<std::string_view, 8> kOps{
      "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "DIV", "L2_NORMALIZATION", "MAX_POOL_2D", "MUL",
      "SUB"};
  return std::ranges::find(kOps, op) != kOps.end();
}

bool sums_many(std::string_view op) {
  return op == "MEAN" || op == "SUM" || op == "AVERAGE_POOL_2D" || op == "REDUCE_PROD";
}

/// What stands in for NaN, which no integer can: the result at the edge of the op's domain.
double edge_value(std::string_view op) {
  if (op == "LOG" || op == "RSQRT") {
    return op == "LOG" ? -HUGE_VAL : HUGE_VAL;
  }
  return 0;
}

}  // namespace

bool needs_real_form(const SourceOp& source) {
  static const std::multimap<std::string_view, Doubt> doubts = make_doubts();
  const auto [first, last] = doubts.equal_range(source.op());
  const bool misses_activation = !is_clamp(source.activation()) && only_clamps(source.op());
  if (source.repeats_faults() || (first == last && !misses_activation) ||
      scaled_inputs(source).empty()) {
    return false;
  }
  return misses_activation ||
         std::any_of(first, last, [&](const auto& entry) { return entry.second(source); });
}

Items import_real_form(Builder& b, const OpRow& row, const SourceOp& source) {
  const DType real = sums_many(source.op()) ? DType::Float64 : DType::Float32;
  Items inputs(source.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const Value x = source.optional_input(i)) {
      inputs[i] = is_scaled(x) ? dequantize(b, x, real) : x;
    }
  }
  Items results = row.import(b, source.with_inputs(std::move(inputs)));
  for (size_t i = 0; i < std::min<size_t>(results.size(), source.output_count()); ++i) {
    const Value result = std::get<Value>(results[i]);
    if (is_float(result.dtype()) && !is_float(source.output_dtype(i))) {
      const Value number =
          b.select(b.equal(result, result), result, b.scalar_like(result, edge_value(source.op())));
      results[i] = store_real(b, number, source.declared_encoding(i));
    }
  }
  return results;
}

Item reencoded(Builder& b, const Item& item, const Tensor& tensor) {
  const auto* x = std::get_if<Value>(&item);
  if (x == nullptr || !is_scaled(*x) || x->type().quantization->per_axis() ||
      !has_one_scale(tensor) || encoding_of(*x).agrees_with(stored_encoding(tensor))) {
    return item;
  }
  return b.with_quantization(store_real(b, dequantize(b, *x), stored_encoding(tensor)),
                             quantization_of(tensor));
}

}  // namespace kiln::tflite

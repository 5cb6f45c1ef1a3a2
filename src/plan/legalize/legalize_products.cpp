#include "plan/legalize/legalize_products.h"

#include <algorithm>
#include <utility>

#include "graph/narrow_weights.h"
#include "plan/legalize/flip_signs.h"
#include "plan/legalize/legalize.h"

namespace kiln::plan {
namespace {

bool is_quantized(const Node& node) {
  return node.types[0].dtype != node.inputs[0].dtype();
}

/// Whether each output of a Conv reads one of several channels.
bool has_lone_channels(const Node& node) {
  const auto* conv = node.as<op::Conv>();
  return conv != nullptr && conv->groups > 1 && node.inputs[1].dim(-2) == 1;
}

/// A depthwise layer must first make dots of its pixels, by weaving those of a line or by zipping
/// several lines, and pad its filter to them.
bool suits_dots(const Window& window, const Options& options) {
  const bool can_weave = options.target.weaves && window.back().size > 1;
  const bool can_zip = options.target.zips && window.size() == 2 && window[0].size > 1;
  return (can_weave || can_zip) && !options.favours_size;
}

int64_t zero_point(Value value) {
  return value.type().quantization->zero_points.at(0);
}

/// The product itself, summed in `dtype`. Padding is `fill`.
Value product_of(const Legalizing& context, const Node& node, Value a, Value b, DType dtype,
                 int64_t fill) {
  Builder& builder = context.b;
  Op op = node.op;
  if (auto* conv = std::get_if<op::Conv>(&op)) {
    const int64_t outputs = b.dim(-1).value();
    if (has_lone_channels(node) && outputs > conv->groups) {
      // Repeating each channel leaves a plain depthwise convolution.
      Shape repeated = a.shape();
      repeated.emplace_back(outputs / conv->groups);
      Shape merged = a.shape();
      merged.back() = outputs;
      a = builder.reshape(builder.broadcast(builder.expand_dims(a, -1), repeated), merged);
      conv->groups = outputs;
    }
    a = context.take_padding(a, conv->window, builder.integer(a.dtype(), fill));
  }
  return context.append_raw(std::move(op), {a, b}, {{dtype, node.types[0].shape}}).result();
}

/// -`offset` times the sum of each column's weights, shaped to be added to the product.
Value offset_correction(Builder& builder, const Node& node, const Array& weights,
                        int64_t weight_zero, int64_t offset) {
  const auto* matmul = node.as<op::MatMul>();
  std::vector<int64_t> shape = weights.shape();
  const int64_t columns = shape.back();
  const int64_t depth =
      matmul != nullptr ? shape.end()[-2] : weights.size() / std::max<int64_t>(columns, 1);
  if (matmul != nullptr) {
    shape.end()[-2] = 1;
  } else {
    shape = {columns};
  }
  Array correction(DType::Int32, shape);
  const std::span<uint32_t> sums = correction.values<uint32_t>();
  const std::span<const uint8_t> bytes = weights.values<uint8_t>();
  const int flip = weights.dtype() == DType::Int8 ? 0x80 : 0;
  for (int64_t row = 0; row * columns < weights.size(); ++row) {
    uint32_t* sum = &sums[row / depth * columns];
    const uint8_t* weight = &bytes[row * columns];
    for (int64_t column = 0; column < columns; ++column) {
      sum[column] -= offset * ((weight[column] ^ flip) - flip - weight_zero);
    }
  }
  return builder.constant(correction);
}

/// Whether 32 bits hold the sum of each column's signed bytes times any Int16.
bool has_narrow_sums(const Array& weights) {
  const std::span<const int8_t> bytes = weights.values<int8_t>();
  std::vector<int64_t> totals(weights.shape().back());
  for (size_t i = 0; i < bytes.size(); ++i) {
    totals[i % totals.size()] += std::abs(bytes[i]);
  }
  return std::ranges::all_of(totals, [](int64_t total) { return total <= UINT16_MAX; });
}

Value centered(Builder& builder, Value x, int64_t zero, DType dtype) {
  x = builder.cast(x, dtype);
  return zero == 0 ? x : builder.sub(x, builder.integer(dtype, zero));
}

Value legalize_quantized(const Legalizing& context, const Node& node, Value a, Value b) {
  Builder& builder = context.b;
  const Multiply* byte_dot = find_byte_dot(node, context.options);
  const DType result = node.types[0].dtype;
  const bool is_flipped = a.dtype() != node.inputs[0].dtype();
  int64_t a_zero = zero_point(node.inputs[0]) + (is_flipped ? flip_offset(a.dtype()) : 0);
  const int64_t b_zero = zero_point(node.inputs[1]);
  const auto* matmul = node.as<op::MatMul>();
  const Array* weights = b.constant();
  const bool has_byte_weights =
      weights != nullptr && size_of(b.dtype()) == 1 && (matmul == nullptr || !matmul->transpose_b);
  const auto is_in_range = [](DType dtype, int64_t zero) {
    return dtype == DType::Int8 ? zero >= -128 && zero <= 127 : zero >= 0 && zero <= 255;
  };
  const bool is_usual = result == DType::Int32 && has_byte_weights &&
                        is_in_range(a.dtype(), a_zero) && is_in_range(b.dtype(), b_zero);
  const auto corrected = [&](Value sums) {
    return a_zero == 0
               ? sums
               : builder.add(sums, offset_correction(builder, node, *weights, b_zero, a_zero));
  };

  if (is_usual && byte_dot != nullptr) {
    if (a.dtype() != byte_dot->types.left) {
      a = with_sign_flipped(builder, a);
      a_zero += flip_offset(a.dtype());
    }
    b = b.dtype() == DType::Int8 ? b : with_sign_flipped(builder, b);
    return corrected(product_of(context, node, a, b, result, a_zero));
  }
  const bool is_window = has_lone_channels(node);
  // A small processor may have no floats, and is no faster with them if it has.
  const bool is_small = context.options.target.is_small;
  if (is_usual && is_window &&
      (is_small || context.options.target.multiply_for(DType::Int16).widens())) {
    const Value filter = centered(builder, b, b_zero, is_small ? DType::Int32 : DType::Int16);
    return corrected(product_of(context, node, a, filter, result, a_zero));
  }
  // Up to this many products of bytes sum exactly in float32, whose FMA is the next best multiply.
  constexpr int64_t kExactTaps = (1 << 24) / (255 * 255);
  if (is_usual && is_window && weights->size() <= kExactTaps * b.dim(-1).value()) {
    const Value filter = centered(builder, b, b_zero, DType::Float32);
    return corrected(
        builder.cast(product_of(context, node, a, filter, DType::Float32, a_zero), result));
  }
  if (a.dtype() == DType::Int16 && a_zero == 0 && has_byte_weights && b.dtype() == DType::Int8 &&
      b_zero == 0 && has_narrow_sums(*weights)) {
    // Winograd's transform takes an Int16 image to hold bytes.
    const bool is_plain = matmul != nullptr ||
                          (!is_window && weights->size() == b.dim(-2).value() * b.dim(-1).value());
    const DType operands = is_plain ? DType::Int16 : DType::Int32;
    const Value left = builder.cast(a, operands);
    return builder.cast(product_of(context, node, left, builder.cast(b, operands), DType::Int32, 0),
                        result);
  }
  // Pairs of 16-bit operands have an instruction. Sums of 16-bit products are exact in float64.
  DType operands = result == DType::Int64 ? DType::Float64 : DType::Int32;
  if (is_usual && !is_window) {
    operands = DType::Int16;
  }
  const Value left = centered(builder, a, a_zero, operands);
  const Value right = centered(builder, b, b_zero, operands);
  const DType sums = operands == DType::Int16 ? result : operands;
  return builder.cast(product_of(context, node, left, right, sums, 0), result);
}

}  // namespace

Node& Legalizing::append_raw(Op op, Values inputs, std::vector<Type> types) const {
  Node& node = *region.nodes.emplace_back(
      std::make_unique<Node>(std::move(op), std::move(inputs), b.name()));
  node.types = std::move(types);
  for (Type& type : node.types) {
    type.quantization = nullptr;
  }
  return node;
}

Value Legalizing::take_padding(Value image, Window& window, Value fill) const {
  std::vector<Dim> before(image.rank());
  std::vector<Dim> after(image.rank());
  bool is_needed = false;
  for (size_t i = 0; i < window.size(); ++i) {
    before[i + 1] = std::exchange(window[i].before, 0);
    // A negative amount only leaves out windows, which the result's type does already.
    after[i + 1] = max(std::exchange(window[i].after, 0), 0);
    is_needed = is_needed || before[i + 1] != 0 || after[i + 1] != 0;
  }
  return is_needed ? b.append(op::Pad{PadMode::Constant, before, after}, {image, fill})[0] : image;
}

bool is_depthwise(const Node& node) {
  return has_lone_channels(node) && node.inputs[1].dim(-1) == node.as<op::Conv>()->groups;
}

const Multiply* find_byte_dot(const Node& node, const Options& options) {
  if (node.is<op::NarrowMatMul>()) {
    return &options.target.narrow_multiply();
  }
  const Value weights = node.inputs[1];
  const bool suits = !has_lone_channels(node) || suits_dots(node.as<op::Conv>()->window, options);
  return suits && zero_point(weights) == (weights.dtype() == DType::Int8 ? 0 : 128)
             ? options.target.find_multiply(DType::Int8)
             : nullptr;
}

Value legalize_product(const Legalizing& context, const Node& node, Value a, Value b) {
  if (is_quantized(node)) {
    return legalize_quantized(context, node, a, b);
  }
  Builder& builder = context.b;
  const DType dtype = node.types[0].dtype;
  const DType narrowest = is_float(dtype) ? DType::Float32 : DType::Int32;
  const DType wide = size_of(dtype) < 4 ? narrowest : dtype;
  a = builder.cast(a, wide);
  return builder.cast(product_of(context, node, a, builder.cast(b, wide), wide, 0), dtype);
}

Value legalize_narrow_product(const Legalizing& context, const Node& node, Values inputs) {
  Builder& b = context.b;
  int64_t zero = 0;
  if (Value& a = inputs[0]; !is_float(a.dtype())) {
    const DType wanted = find_byte_dot(node, context.options)->types.left;
    a = a.dtype() == wanted ? a : with_sign_flipped(b, a);
    zero =
        zero_point(node.inputs[0]) + (wanted == node.inputs[0].dtype() ? 0 : flip_offset(wanted));
  }
  const Value sums = context.append_raw(node.op, inputs, node.types).result();
  if (zero == 0) {
    return sums;
  }
  const Array totals = narrow_totals(*node.as<op::NarrowMatMul>(), *inputs[1].constant(),
                                     inputs.size() > 2 ? inputs[2].constant() : nullptr);
  return b.add(sums, b.mul(b.constant(totals), static_cast<double>(-zero)));
}

}  // namespace kiln::plan

#include <algorithm>
#include <array>

#include "import/tflite/ops/op_table.h"
#include "import/tflite/ops/windows.h"

namespace kiln::tflite {
namespace {

/// Leaves out the taps that only ever meet padding, of which a file may ask for billions.
Window trimmed_window(const SourceOp& source, Value x) {
  Window window = pool_window(source.options(), x);
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    const Dim& extent = x.dim(i + 1);
    if (!extent.is_constant() || extent == 0 || source.options().valid_padding) {
      continue;
    }
    const Dim reach = (axis.output_extent(extent) - 1) * axis.stride;
    const int64_t leading = max(axis.before - reach, 0).value();
    const int64_t trailing = max(axis.size - axis.before - extent, 0).value();
    axis.before = axis.before - leading;
    axis.after = axis.after - trailing;
    axis.size -= leading + trailing;
  }
  return window;
}

/// The mean of the stored values, with ties rounded away from zero.
Value quantized_mean(Builder& b, Value x, const Window& window, Encoding output) {
  // Float32 tells a tie from its neighbours only for small sums.
  const int64_t taps = window[0].size * window[1].size;
  const DType real = size_of(x.dtype()) == 1 && taps <= 16384 ? DType::Float32 : DType::Float64;
  const auto is_padded = [](const WindowAxis& axis) { return axis.before != 0 || axis.after != 0; };
  const Value counts =
      std::ranges::any_of(window, is_padded)
          ? b.pool(Combiner::Sum, b.full(real, {1, x.dim(1), x.dim(2), 1}, 1), window)
          : b.scalar(real, static_cast<double>(taps));
  const Value sums = b.pool(Combiner::Sum, b.cast(x, DType::Int32), window);
  output.zero_point = 0;
  return store_real_steps(b, b.div(b.cast(sums, real), counts), output, UnaryKind::RoundAway);
}

Value import_average_pool(Builder& b, const SourceOp& source) {
  const Value x = source.input(0, 4);
  const Window window = trimmed_window(source, x);
  if (is_quantized(x)) {
    return quantized_mean(b, x, window, source.output_encoding());
  }
  return activate(b, b.pool(Combiner::Mean, x, window), source.activation());
}

Value import_max_pool(Builder& b, const SourceOp& source) {
  const Value x = source.input(0, 4);
  const Value largest = b.pool(Combiner::Max, x, trimmed_window(source, x));
  if (!is_quantized(x) || source.options().activation == Activation::None) {
    return activate(b, largest, source.activation());
  }
  const Encoding output = source.output_encoding();
  return b.clamp(largest, output.lowest, output.highest);
}

Value import_l2_pool(Builder& b, const SourceOp& source) {
  const Value x = require_plain(source.input(0, 4));
  const Value mean = b.pool(Combiner::Mean, b.mul(x, x), trimmed_window(source, x));
  return activate(b, b.unary(UnaryKind::Sqrt, mean), source.activation());
}

/// (input, initial value, window, strides, dilations), over all axes and without padding.
Value import_reduce_window(Builder& b, const SourceOp& source) {
  // Numbered from one: sum, product, minimum, maximum, all, any.
  constexpr std::array kKinds{BinaryKind::Add, BinaryKind::Mul, BinaryKind::Min,
                              BinaryKind::Max, BinaryKind::And, BinaryKind::Or};
  const int32_t mode = source.options().mode;
  if (mode < 1 || mode > std::ssize(kKinds)) {
    fail("the reducing function {} is unknown", mode);
  }
  const Value x = b.expand_dims(b.expand_dims(source.input(0), 0), -1);
  const WindowSpec spec{.sizes = b.require_integers(source.input(2), "the window"),
                        .strides = b.require_integers(source.input(3), "the strides"),
                        .dilations = b.require_integers(source.input(4), "the dilations")};
  Value result = b.reshape(source.input(1), {});
  for (const Value tap : window_taps(b, x, make_window(x.shape(), spec))) {
    result = b.binary(kKinds.at(mode - 1), result, tap);
  }
  return b.squeeze(result, {0, -1});
}

}  // namespace

OpRows pooling_ops() {
  return {
      {"AVERAGE_POOL_2D", import_average_pool},
      {"L2_POOL_2D", import_l2_pool},
      {"MAX_POOL_2D", import_max_pool},
      {"REDUCE_WINDOW", import_reduce_window},
  };
}

}  // namespace kiln::tflite

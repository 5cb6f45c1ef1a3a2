#include "plan/memory/narrow_weights.h"

#include <algorithm>
#include <cmath>

#include "plan/ir/timeline.h"
#include "support/half.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

constexpr int kAll = 64;
/// Below this, decoding takes more code than it saves in data.
constexpr size_t kLeastBytes = 256;

/// How many bits each buffer's readers need an element to have at least.
std::vector<int> least_bits(Plan& plan, bool favours_size) {
  std::vector<int> bits(plan.buffers.size());
  for_each_list(plan.steps, [&](Steps& steps) {
    for (Step& step : steps) {
      auto* kernel = std::get_if<Kernel>(&step.action);
      for (const View* view : views_of(step)) {
        // Most operands are read by Tensor::load, and packed weights a whole vector at a time.
        int needed = kAll;
        if (kernel != nullptr && view->dtype == plan.buffers[view->buffer].content.dtype()) {
          const bool is_filter = kernel->inputs.size() > 1 && view == &kernel->inputs[1];
          const bool is_table =
              kernel->algorithm == Algorithm::Map && view == kernel->inputs.data();
          const bool is_load = std::ranges::any_of(kernel->epilogue.loads,
                                                   [&](const View& load) { return &load == view; });
          const bool is_packed =
              is_filter && kernel->algorithm == Algorithm::Contraction && kernel->tiling.is_packed;
          if (kernel->tiling.skips_zeros) {
            // Its table counts bytes.
          } else if (!favours_size) {
            // A product of one row only waits for its weights, so widening them costs nothing.
            const bool waits = is_packed && kernel->tiling.rows == 1 && view->dtype == DType::Int16;
            needed = waits ? 8 : kAll;
          } else if (is_packed) {
            const Multiply& multiply = kernel->tiling.multiply;
            const bool is_by_columns = multiply.form == Multiply::Form::Columns;
            needed = (is_by_columns ? multiply.depth : multiply.lanes * multiply.depth) > 1 ? 4 : 8;
          } else if ((is_filter && kernel->algorithm == Algorithm::Window) || is_table || is_load) {
            needed = 8;
          }
        }
        bits[view->buffer] = std::max(bits[view->buffer], needed);
      }
    }
  });
  return bits;
}

Encoding narrowest_encoding(const Array& content, int least_bits) {
  const DType dtype = content.dtype();
  bool is_whole = is_signed_integer(dtype) || dtype == DType::Float32 || dtype == DType::Float64;
  bool is_half = dtype == DType::Float32;
  double lowest = 0;
  double highest = 0;
  for (int64_t i = 0; i < content.size() && (is_whole || is_half); ++i) {
    const double value = content.double_at(i);
    is_whole = is_whole && value == std::floor(value) && !(value == 0 && std::signbit(value));
    is_half = is_half && float16_to_float(float_to_float16(static_cast<float>(value))) == value;
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  }
  if (is_whole && highest - lowest < 16 && least_bits <= 4) {
    return {Encoding::Kind::Nibble, static_cast<int>(lowest)};
  }
  if (is_whole && lowest >= INT8_MIN && highest <= INT8_MAX && least_bits <= 8 &&
      (dtype == DType::Int16 || dtype == DType::Int32)) {
    return {Encoding::Kind::SignedByte};
  }
  if (is_whole && highest - lowest < 256 && least_bits <= 8 && size_of(dtype) > 1) {
    return {Encoding::Kind::Byte, static_cast<int>(lowest)};
  }
  return {is_half && least_bits <= 16 ? Encoding::Kind::Half : Encoding::Kind::Plain};
}

Array encode(const Array& content, const Encoding& encoding) {
  const int bits = encoding.bits(content.dtype());
  Array bytes(DType::UInt8, {ceil_div(content.size() * bits, 8)});
  const std::span<uint8_t> stored = bytes.values<uint8_t>();
  for (int64_t i = 0; i < content.size(); ++i) {
    if (encoding.kind == Encoding::Kind::Half) {
      const uint16_t half = float_to_float16(content.values<float>()[i]);
      stored[2 * i] = half & 0xFF;
      stored[(2 * i) + 1] = half >> 8;
    } else {
      stored[i * bits / 8] |= (content.integer_at(i) - encoding.lowest) << (i * bits % 8);
    }
  }
  return bytes;
}

}  // namespace

void narrow_weights(Plan& plan, const Options& options) {
  const std::vector<int> bits = least_bits(plan, options.favours_size);
  std::vector<Encoding> encodings(plan.buffers.size());
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    Buffer& buffer = plan.buffers[i];
    if (buffer.kind == Buffer::Kind::Weights && bits[i] > 0 && bits[i] < kAll &&
        buffer.content.byte_size() >= kLeastBytes) {
      encodings[i] = narrowest_encoding(buffer.content, bits[i]);
    }
    if (encodings[i].kind != Encoding::Kind::Plain) {
      buffer.content = encode(buffer.content, encodings[i]);
      buffer.bytes = buffer.content.size();
    }
  }
  for_each_list(plan.steps, [&](Steps& steps) {
    for (Step& step : steps) {
      for (View* view : views_of(step)) {
        view->encoding = encodings[view->buffer];
        view->offset = view->encoding.kind == Encoding::Kind::Plain
                           ? view->offset
                           : floor_div(view->offset * view->encoding.bits(view->dtype),
                                       int64_t{8} * size_of(view->dtype));
      }
    }
  });
}

}  // namespace kiln::plan

#include "kernels/staged_rows.h"

#include <bit>

#include "loops/math.h"
#include "support/integers.h"

namespace kiln::kernels {
namespace {

/// Within these, and with the weights that the planner allows, no product of parts overflows, and
/// none that matters is flushed.
constexpr auto kHuge = std::bit_cast<uint32_t>(0x1p90F);
constexpr auto kTiny = std::bit_cast<uint32_t>(0x1p-90F);

Expr round_to_bfloat16(const Target& target, Expr x) {
  return target.is_modelled()
             ? to_bfloat16(x)
             : x.builder->append(loops::Opcode::ToBFloat16, x.type().with(DType::UInt16), {x});
}

}  // namespace

StagedRows::StagedRows(Frame& frame, const plan::Kernel& kernel)
    : frame_(frame),
      b_(frame.b),
      tiling_(kernel.tiling),
      depth_(product(std::span(kernel.inputs[0].shape).last(tiling_.depth_axes)).value()),
      step_bytes_(int64_t{tiling_.multiply.left_bytes()} * tiling_.multiply.tile),
      steps_(ceil_div(depth_ * size_of(tiling_.multiply.types.left), step_bytes_)),
      stride_(odd_lines(tiling_.parts * steps_ * step_bytes_)),
      rows_(frame.scratch(tiling_.block * tiling_.rows * stride_)),
      marks_(frame.scratch(tiling_.block * tiling_.rows)) {}

void StagedRows::stage(const Tensor& source, Expr row) const {
  const int element = size_of(tiling_.multiply.types.left);
  const int64_t part_bytes = steps_ * step_bytes_;
  const Expr start = address(row);
  for (int part = 1; part <= tiling_.parts && depth_ * element < part_bytes; ++part) {
    b_.store(offset(start, (part * part_bytes) - step_bytes_),
             b_.make({DType::UInt8, static_cast<int>(step_bytes_)}, 0));
  }
  const int lanes = frame_.lanes_of(source.dtype);
  const bool is_split = tiling_.parts == 2;
  const loops::Variable largest =
      is_split ? b_.variable(b_.make({DType::UInt32, lanes}, 0)) : loops::Variable();
  const DType dtype = source.dtype;
  frame_.for_each_run(source, tiling_.depth_axes, [&](Expr run, Expr first) {
    frame_.for_each_whole_vector(source.shape.back(), lanes, [&](Expr i, Expr count) {
      const Expr x = b_.load({dtype, lanes}, offset(run, i * size_of(dtype)), count);
      const Expr place = offset(start, (first + i) * element);
      const Expr high = is_float(dtype) ? round_to_bfloat16(frame_.target, x) : x;
      b_.store(place, high, count);
      if (is_split) {
        const Expr low = round_to_bfloat16(frame_.target, x - from_bfloat16(high));
        b_.store(offset(place, part_bytes), low, count);
        const Expr magnitude = bitcast(x, DType::UInt32) & INT32_MAX;
        largest.set(maximum(largest.get(), magnitude));
      }
    });
  });
  if (is_split) {
    const Expr most = fold_lanes(largest.get(), [](Expr x, Expr y) { return maximum(x, y); });
    const Expr is_out_of_range = most - kTiny >= kHuge - kTiny;
    const Expr mark = is_out_of_range & not_equal(most, 0);
    b_.store(offset(marks_, row), mark);
  }
}

}  // namespace kiln::kernels

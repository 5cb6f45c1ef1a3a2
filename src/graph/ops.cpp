#include "graph/ops.h"

#include <limits>

namespace kiln {

Op::Op(const Op& other) = default;
Op::Op(Op&& other) noexcept = default;
Op& Op::operator=(const Op& other) = default;
Op& Op::operator=(Op&& other) noexcept = default;
Op::~Op() = default;

bool Op::operator==(const Op& other) const {
  return static_cast<const AnyOp&>(*this) == static_cast<const AnyOp&>(other);
}

Dim WindowAxis::output_extent(const Dim& input) const {
  return max(floor_div(input + before + after - span() + stride, stride), 0);
}

void WindowAxis::pad_same(const Dim& input) {
  // Leaving the total negative where the window is narrower than its stride would give the same
  // extent, but padding is never negative.
  const Dim outputs = ceil_div(input, stride);
  Dim total = (outputs - 1) * stride + span() - input;
  if (span() == 1) {
    total = 0;
  } else if (span() < stride) {
    total = max(total, 0);
  }
  before = floor_div(total, 2);
  after = total - before;
}

Array identity_of(Combiner combiner, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Array identity(dtype, {});
  if (combiner == Combiner::Product) {
    identity.set_double(0, 1);
  } else if (combiner == Combiner::Min) {
    identity.set_double(0, kInfinity);
  } else if (combiner == Combiner::Max && dtype != DType::Bool) {
    identity.set_double(0, -kInfinity);
  }
  return identity;
}

}  // namespace kiln

// The writer's run-time arithmetic on dims.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "emit/tflite/ops/arithmetic.h"
#include "emit/tflite/ops/integer_functions.h"
#include "emit/tflite/ops/movement.h"
#include "emit/tflite/writer.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

using Limits = std::numeric_limits<int32_t>;

/// No tensor's extent is closer to the limit of 32 bits. The margin lets a sum such as an extent
/// plus its padding stay narrow.
constexpr int64_t kLargestExtent = Limits::max() - (1 << 20);

/// A quotient that is zero where the divisor is.
Tensor divide_dims(const Tensor& dividend, const Tensor& divisor, bool may_be_zero) {
  const DType dtype = dividend.dtype;
  if (!may_be_zero) {
    return dtype == DType::Int32 ? combine(Builtin::FLOOR_DIV, dividend, divisor)
                                 : integer_function(BinaryKind::FloorDiv, dtype, dividend, divisor);
  }
  const Tensor is_zero = cast(equal(divisor, like(divisor, 0)), dtype);
  const Tensor kept = dividend * (like(divisor, 1) - is_zero);
  return divide_dims(kept, divisor + is_zero, false);
}

}  // namespace

Tensor Writer::sizes(const Shape& dims) {
  if (is_static(dims)) {
    const std::vector<int64_t> values = static_extents(dims);
    for (const int64_t value : values) {
      if (!std::in_range<int32_t>(value)) {
        fail("TFLite holds sizes in 32 bits, which is too few for {}", value);
      }
    }
    return constant(Array::from_integers(DType::Int32, {std::ssize(values)}, values));
  }
  Tensors parts;
  for (auto next = dims.begin(); next != dims.end();) {
    const auto open = std::find_if_not(next, dims.end(), std::mem_fn(&Dim::is_constant));
    parts.push_back(open == next ? size(*next) : sizes(Shape(next, open)));
    next = open == next ? next + 1 : open;
  }
  return concat(parts, 0);
}

Tensor Writer::wide_values(const Shape& dims) {
  if (std::ranges::all_of(dims, [&](const Dim& dim) { return interval_of(dim).fits_int32(); })) {
    return cast(sizes(dims), DType::Int64);
  }
  Tensors parts;
  for (const Dim& dim : dims) {
    parts.push_back(evaluate(dim, DType::Int64));
  }
  return concat(parts, 0);
}

Tensor Writer::size(const Dim& dim) {
  bool reads_int64 = false;
  dim.for_each_symbol([&](const Atom& symbol) {
    reads_int64 = reads_int64 || evaluate(symbol).dtype == DType::Int64;
  });
  if (!reads_int64 || interval_of(dim).fits_int32()) {
    return evaluate(dim, DType::Int32);
  }
  const Tensor wide = evaluate(dim, DType::Int64);
  const Tensor raised = maximum(wide, like(wide, Limits::min()));
  return cast(minimum(raised, like(wide, Limits::max())), DType::Int32);
}

Tensor Writer::evaluate(const Dim& dim, DType dtype) {
  if (dim.is_constant()) {
    return reshape(integer(dtype, dim.value()), {1});
  }
  for (auto [entry, end] = scopes_.back().sizes.equal_range(dim.hash()); entry != end; ++entry) {
    if (entry->second.first == dim && entry->second.second.dtype == dtype) {
      return entry->second.second;
    }
  }
  std::optional<Tensor> sum;
  for (const Term& term : dim.terms()) {
    Tensor product = cast(evaluate(*term.factors[0]), dtype);
    for (size_t i = 1; i < term.factors.size(); ++i) {
      product = product * cast(evaluate(*term.factors[i]), dtype);
    }
    product = term.coefficient == 1 ? product : product * evaluate(term.coefficient, dtype);
    sum = sum ? *sum + product : product;
  }
  const Tensor value =
      dim.offset() == 0 ? sum.value() : sum.value() + evaluate(dim.offset(), dtype);
  scopes_.back().sizes.emplace(dim.hash(), std::pair{dim, value});
  return value;
}

Tensor Writer::evaluate(const Atom& atom) {
  if (atom.kind == Atom::Kind::Symbol) {
    const auto found = symbols_.find(&atom);
    expect(found != symbols_.end(), "a symbol is defined before it is used");
    return found->second.value;
  }
  if (atom.kind == Atom::Kind::Broadcast) {
    const Tensor left = size(atom.left);
    const Tensor right = size(atom.right);
    // BROADCAST_ARGS would end the process where the two do not suit each other.
    return may_be_empty({atom.left, atom.right}) ? select(equal(left, like(left, 1)), right, left)
                                                 : maximum(left, right);
  }
  // Sums and products may wrap on their way to a result that fits, but these need whole operands.
  const bool is_narrow =
      interval_of(atom.left).fits_int32() && interval_of(atom.right).fits_int32();
  const DType dtype = is_narrow ? DType::Int32 : DType::Int64;
  const Tensor left = evaluate(atom.left, dtype);
  const Tensor right = evaluate(atom.right, dtype);
  if (atom.kind == Atom::Kind::FloorDiv) {
    return divide_dims(left, right, atom.right.bounds().lower <= 0);
  }
  return atom.kind == Atom::Kind::Min ? minimum(left, right) : maximum(left, right);
}

bool Writer::Interval::fits_int32() const {
  return lower >= Limits::min() && upper <= Limits::max();
}

Writer::Interval Writer::interval_of(const Dim& dim) {
  Interval sum{static_cast<double>(dim.offset()), static_cast<double>(dim.offset())};
  for (const Term& term : dim.terms()) {
    Interval product{static_cast<double>(term.coefficient), static_cast<double>(term.coefficient)};
    for (const auto& atom : term.factors) {
      const Interval factor = interval_of(*atom);
      const auto [lower, upper] =
          std::minmax({product.lower * factor.lower, product.lower * factor.upper,
                       product.upper * factor.lower, product.upper * factor.upper});
      product = {lower, upper};
    }
    sum = {sum.lower + product.lower, sum.upper + product.upper};
  }
  return sum;
}

Writer::Interval Writer::interval_of(const Atom& atom) {
  const auto within_bounds = [&](double lower, double upper) {
    return Interval{std::max(lower, static_cast<double>(atom.bounds.lower)),
                    std::min(upper, static_cast<double>(atom.bounds.upper))};
  };
  if (atom.kind == Atom::Kind::Symbol) {
    const Symbol& symbol = symbols_.at(&atom);
    return within_bounds(-symbol.largest - 1, symbol.largest);
  }
  if (const auto known = intervals_.find(atom.hash); known != intervals_.end()) {
    return known->second;
  }
  const Interval a = interval_of(atom.left);
  const Interval b = interval_of(atom.right);
  Interval result = within_bounds(std::min(a.lower, b.lower), std::max(a.upper, b.upper));
  if (atom.kind == Atom::Kind::Min) {
    result.upper = std::min(a.upper, b.upper);
  } else if (atom.kind == Atom::Kind::Max) {
    result.lower = std::max(a.lower, b.lower);
  } else if (atom.kind == Atom::Kind::FloorDiv) {
    const double largest = std::ceil(std::max(-a.lower, a.upper) / std::max(b.lower, 1.0));
    result = within_bounds(-largest, largest);
  }
  return intervals_[atom.hash] = result;
}

void Writer::define(const Dim& symbol, Tensor value) {
  intervals_.clear();
  const double largest = value.dtype == DType::Int32 ? Limits::max() : HUGE_VAL;
  symbols_.insert_or_assign(symbol.as_symbol(), Symbol{std::move(value), largest});
}

void Writer::define_extents(const std::vector<Dim>& symbols, const Tensor& tensor) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (std::ranges::count(symbols, tensor.shape[axis]) > 0) {
      define(tensor.shape[axis], measure(tensor, axis));
      symbols_.at(tensor.shape[axis].as_symbol()).largest = kLargestExtent;
    }
  }
}

}  // namespace kiln::emit_tflite

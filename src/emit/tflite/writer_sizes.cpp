// The writer's run-time arithmetic on dims.

#include <algorithm>
#include <limits>
#include <utility>

#include "emit/tflite/arithmetic.h"
#include "emit/tflite/movement.h"
#include "emit/tflite/writer.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

/// An operand of a minimum or a maximum. Slices use huge constants to mean "to the end".
Dim saturated(const Dim& dim) {
  using Limits = std::numeric_limits<int32_t>;
  return dim.is_constant() ? std::clamp<int64_t>(dim.value(), Limits::min(), Limits::max()) : dim;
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

Tensor Writer::size(const Dim& dim) {
  if (dim.is_constant()) {
    return sizes({dim});
  }
  for (auto [entry, end] = scopes_.back().sizes.equal_range(dim.hash()); entry != end; ++entry) {
    if (entry->second.first == dim) {
      return entry->second.second;
    }
  }
  Tensors terms;
  for (const Term& term : dim.terms()) {
    Tensor product = size(*term.factors[0]);
    for (size_t i = 1; i < term.factors.size(); ++i) {
      product = product * size(*term.factors[i]);
    }
    terms.push_back(term.coefficient == 1 ? product : product * size(term.coefficient));
  }
  if (dim.offset() != 0) {
    terms.push_back(size(dim.offset()));
  }
  Tensor sum = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    sum = sum + terms[i];
  }
  scopes_.back().sizes.emplace(dim.hash(), std::pair{dim, sum});
  return sum;
}

Tensor Writer::size(const Atom& atom) {
  switch (atom.kind) {
    case Atom::Kind::Symbol: {
      const auto found = symbols_.find(&atom);
      expect(found != symbols_.end(), "a symbol is defined before it is used");
      return found->second;
    }
    case Atom::Kind::FloorDiv: {
      const Tensor dividend = size(atom.left);
      const Tensor divisor = size(atom.right);
      if (atom.right.bounds().lower > 0) {
        return combine(Builtin::FLOOR_DIV, dividend, divisor);
      }
      // The kernel fails on a divisor of zero, where a dim is zero.
      const Tensor is_zero = cast(equal(divisor, like(divisor, 0)), DType::Int32);
      return combine(Builtin::FLOOR_DIV, dividend * (like(divisor, 1) - is_zero),
                     divisor + is_zero);
    }
    case Atom::Kind::Min:
    case Atom::Kind::Max: {
      const Tensor left = size(saturated(atom.left));
      const Tensor right = size(saturated(atom.right));
      return atom.kind == Atom::Kind::Min ? minimum(left, right) : maximum(left, right);
    }
    case Atom::Kind::Broadcast: {
      const Tensor left = size(atom.left);
      return write(Builtin::BROADCAST_ARGS, {left, size(atom.right)}, left.type());
    }
  }
  internal_error("an unknown kind of atom");
}

void Writer::define(const Dim& symbol, Tensor value) {
  symbols_.insert_or_assign(symbol.as_symbol(), std::move(value));
}

void Writer::define_extents(const std::vector<Dim>& symbols, const Tensor& tensor) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (std::ranges::count(symbols, tensor.shape[axis]) > 0) {
      const Tensor shape = write(Builtin::SHAPE, {tensor}, {DType::Int32, {tensor.rank()}});
      define(tensor.shape[axis], slice_axis(shape, 0, axis, 1));
    }
  }
}

}  // namespace kiln::emit_tflite

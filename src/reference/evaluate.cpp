#include "reference/evaluate.h"

#include <algorithm>

#include "support/error.h"

namespace kiln::reference {
namespace {

Array compute(const op::Constant& op, const Call& /*call*/) {
  return op.value;
}

Array compute(const op::DimValues& op, const Call& call) {
  return Array::from_integers(op.dtype, op.shape, call.symbols.evaluate(op.dims));
}

Array compute(const op::Iota& /*op*/, const Call& call) {
  Array result = call.new_result();
  for (int64_t i = 0; i < result.size(); ++i) {
    result.set_integer(i, i);
  }
  return result;
}

std::vector<Array> compute(const op::ReadDims& /*op*/, const Call& call) {
  for (size_t i = 0; i < call.node.symbols.size(); ++i) {
    // The lowest integer, which slices use for "from the start", lies just outside every bound.
    const int64_t value = call.inputs[0].integer_at(static_cast<int64_t>(i));
    call.symbols.bind(call.node.symbols[i], std::max(value, Bounds().lower));
  }
  return {};
}

std::vector<Array> compute(const op::Assert& op, const Call& call) {
  if (call.inputs[0].integer_at(0) == 0) {
    fail("{}", op.message);
  }
  return {};
}

}  // namespace

void Symbols::bind(const Dim& symbol, int64_t value) {
  const Atom* atom = symbol.as_symbol();
  expect(atom != nullptr, "only a symbol is given a value");
  if (value < atom->bounds.lower) {
    fail("the size {} is {}, but must be at least {}", atom->name, value, atom->bounds.lower);
  }
  if (value > atom->bounds.upper) {
    fail("the size {} is {}, but must be at most {}", atom->name, value, atom->bounds.upper);
  }
  values_[atom] = value;
}

int64_t Symbols::evaluate(const Dim& dim) const {
  return dim.evaluate([this](const Atom& symbol) {
    const auto found = values_.find(&symbol);
    expect(found != values_.end(), "a symbol has its value before it is used");
    return found->second;
  });
}

Extents Symbols::evaluate(const std::vector<Dim>& dims) const {
  Extents values;
  values.reserve(dims.size());
  for (const Dim& dim : dims) {
    values.push_back(evaluate(dim));
  }
  return values;
}

Array Call::new_result(int index) const {
  return {node.types[index].dtype, symbols.evaluate(node.types[index].shape)};
}

std::vector<Array> evaluate(const Call& call) {
  std::vector<Array> results = std::visit(
      [&](const auto& op) -> std::vector<Array> {
        if constexpr (requires { compute(op, call); }) {
          return {compute(op, call)};
        }
        internal_error("only the interpreter runs this op");
      },
      call.node.op);
  // Strings that were moved still lie in the operands.
  for (Array& result : results) {
    if (result.dtype() == DType::String && !call.node.is<op::Constant>() &&
        !call.node.is<op::Reshape>() && !call.node.is<op::RuntimeCall>()) {
      result = copy_of(result);
    }
  }
  return results;
}

}  // namespace kiln::reference

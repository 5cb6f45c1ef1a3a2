#include "kernels/scope.h"

#include <algorithm>

#include "kernels/arithmetic.h"
#include "runtime/core/abi.h"

namespace kiln::kernels {

using loops::Expr;
using loops::kPointer;
using plan::Buffer;

Scope::Scope(loops::Builder& b, const plan::Plan& plan, int64_t weights_start)
    : b_(b),
      plan_(plan),
      weights_start_(weights_start),
      session_(b.parameter(kPointer)),
      arena_(b.parameter(kPointer)),
      scratch_(b.parameter(kPointer)),
      inputs_(b.parameter(kPointer)),
      outputs_(b.parameter(kPointer)) {
  for (int64_t slot = 0; slot < plan.slot_count; ++slot) {
    slots_.push_back(b.variable(b.make(kPointer, 0)));
  }
}

Scope::Scope(loops::Builder& b, Scope& outer, Expr scratch)
    : b_(b),
      plan_(outer.plan_),
      weights_start_(outer.weights_start_),
      outer_(&outer),
      session_(pass(outer.session_)),
      scratch_(scratch) {}

Expr Scope::pass(Expr value) {
  passed_.push_back(value);
  return b_.parameter(value.type());
}

Expr Scope::address(const plan::View& view) {
  const Expr start = start_of(view.buffer);
  return offset(start, evaluate(view.offset));
}

Expr Scope::start_of(int number) {
  const Buffer& buffer = plan_.buffers[number];
  if (buffer.is_lent) {
    return b_.external("kiln_lent_weights", kPointer, {session_, b_.index(buffer.place)});
  }
  if (buffer.kind == Buffer::Kind::Weights) {
    return offset(b_.data(), weights_start_ + buffer.place);
  }
  if (buffer.kind == Buffer::Kind::Private) {
    return offset(scratch_, buffer.place);
  }
  if (outer_ != nullptr) {
    Expr& start = passed_buffers_[number];
    return start ? start : start = pass(outer_->start_of(number));
  }
  if (buffer.kind == Buffer::Kind::Input || buffer.kind == Buffer::Kind::Output) {
    const Expr tensors = buffer.kind == Buffer::Kind::Input ? inputs_ : outputs_;
    return b_.load(kPointer,
                   tensor_field(plan_.target, tensors, buffer.place, offsetof(kiln_tensor, data)));
  }
  return buffer.kind == Buffer::Kind::Growing ? slots_[buffer.place].get()
                                              : offset(arena_, buffer.place);
}

void Scope::assign(const Dim& symbol, Expr value) {
  variable_of(*symbol.as_symbol()).set(value);
}

Expr Scope::value_of(const Atom& symbol) {
  if (outer_ == nullptr || symbols_.contains(&symbol)) {
    return variable_of(symbol).get();
  }
  Expr& value = passed_symbols_[&symbol];
  return value ? value : value = pass(outer_->value_of(symbol));
}

loops::Variable Scope::variable_of(const Atom& symbol) {
  const auto [entry, is_new] = symbols_.try_emplace(&symbol);
  return is_new ? entry->second = b_.variable(loops::kIndex) : entry->second;
}

Expr Scope::evaluate(const Dim& dim) {
  Values known;
  return evaluate(dim, known);
}

Expr Scope::evaluate(const Dim& dim, Values& known) {
  Expr sum = b_.index(dim.offset());
  for (const Term& term : dim.terms()) {
    Expr product = b_.index(term.coefficient);
    for (const auto& atom : term.factors) {
      if (!known.contains(atom.get())) {
        const Expr value = evaluate(*atom, known);
        known[atom.get()] = value;
      }
      product = product * known[atom.get()];
    }
    sum = sum + product;
  }
  return sum;
}

Expr Scope::evaluate(const Atom& atom, Values& known) {
  if (atom.kind == Atom::Kind::Symbol) {
    return value_of(atom);
  }
  const Expr a = evaluate(atom.left, known);
  const Expr b = evaluate(atom.right, known);
  switch (atom.kind) {
    case Atom::Kind::Min:
      return minimum(a, b);
    case Atom::Kind::Max:
      return maximum(a, b);
    case Atom::Kind::Broadcast:
      return select(equal(a, 1), b, a);
    default:
      return atom.left.bounds().lower >= 0 && atom.right.bounds().lower > 0
                 ? quotient(a, b)
                 : divide_integers(BinaryKind::FloorDiv, a, b);
  }
}

Expr tensor_field(const Target& target, Expr tensors, int64_t number, size_t member) {
  // A pointer of 4 bytes halves what precedes the shape. Runtimes without a system pad it instead.
  constexpr size_t kHead = offsetof(kiln_tensor, shape);
  const bool is_narrow = target.platform->pointer_bytes == 4 && target.platform->has_system();
  const auto place = [&](size_t wide) {
    return wide - (is_narrow ? std::min(wide, kHead) / 2 : 0);
  };
  return offset(tensors, (number * place(sizeof(kiln_tensor))) + place(member));
}

}  // namespace kiln::kernels

#pragma once

#include <unordered_map>

#include "loops/builder.h"
#include "plan/ir/plan.h"

namespace kiln::kernels {

/// Where a function that carries out steps finds the plan's buffers and symbols.
class Scope {
 public:
  using Expr = loops::Expr;

  /// That of an entry. Adds its parameters: session, arena, scratch, inputs and outputs.
  Scope(loops::Builder& b, const plan::Plan& plan, int64_t weights_start);
  /// That of a Share's body, which has `scratch` of its own. All else becomes a parameter as it is
  /// asked for, and `outer` computes its value.
  Scope(loops::Builder& b, Scope& outer, Expr scratch);

  Expr session() const { return session_; }
  Expr scratch() const { return scratch_; }
  Expr inputs() const { return inputs_; }
  Expr outputs() const { return outputs_; }

  Expr address(const plan::View& view);
  Expr evaluate(const Dim& dim);
  bool has_value(const Dim& symbol) const { return symbols_.contains(symbol.as_symbol()); }
  void assign(const Dim& symbol, Expr value);
  void set_slot(int64_t slot, Expr memory) { slots_[slot].set(memory); }

  /// A new parameter, for this value of the outer function.
  Expr pass(Expr value);
  const loops::Exprs& passed() const { return passed_; }

 private:
  using Values = std::unordered_map<const Atom*, Expr>;

  Expr start_of(int number);
  Expr value_of(const Atom& symbol);
  loops::Variable variable_of(const Atom& symbol);
  Expr evaluate(const Dim& dim, Values& known);
  Expr evaluate(const Atom& atom, Values& known);

  loops::Builder& b_;
  const plan::Plan& plan_;
  int64_t weights_start_;
  Scope* outer_ = nullptr;
  loops::Exprs passed_;
  std::unordered_map<int, Expr> passed_buffers_;
  Values passed_symbols_;

  Expr session_;
  Expr arena_;
  Expr scratch_;
  Expr inputs_;
  Expr outputs_;
  std::vector<loops::Variable> slots_;
  std::unordered_map<const Atom*, loops::Variable> symbols_;
};

/// The address of a member of one of the runtime's `kiln_tensor`s. `member` is its offset here.
loops::Expr tensor_field(const Target& target, loops::Expr tensors, int64_t number, size_t member);

}  // namespace kiln::kernels

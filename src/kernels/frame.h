#pragma once

#include <optional>
#include <string>
#include <vector>

#include "loops/builder.h"
#include "plan/ir/plan.h"

namespace kiln::kernels {

using loops::Expr;
using loops::Exprs;

/// The type in which elements are loaded and stored: 16-bit floats, Complex64 and the handles of
/// strings as their bits.
DType storage_type(DType dtype);

/// Consecutive elements along one axis that are handled at once.
struct Lanes {
  int count = 1;
  /// How many of them exist, unless all do.
  Expr active;
  /// Counted from the end.
  int axis = -1;
};

/// Loads neighbouring elements of `type` that are stored in `encoding`. Nibbles come only in whole
/// vectors.
Expr load_decoded(loops::Type type, const plan::Encoding& encoding, Expr address, Expr count = {});

/// A view, as a kernel sees it.
struct Tensor {
  Expr base;
  DType dtype;
  Exprs shape;
  /// In bytes, rounded down.
  Exprs strides;
  plan::Encoding encoding;

  /// Whether neighbours along `axis`, counted from the end, are known to be neighbours in memory.
  bool is_dense(int axis = -1) const;

  /// The same tensor, seen from `index`. An index may leave out trailing axes, which are then zero.
  Tensor from(const Exprs& index) const;
  /// The same, to be indexed by its last two axes alone.
  Tensor matrix_from(const Exprs& index) const;
  /// Works for any stride. Lanes that do not exist hold some value.
  Expr load(const Exprs& index, const Lanes& lanes = {}) const;
  /// Several lanes must be neighbours in memory.
  void store(const Exprs& index, Expr value, const Lanes& lanes = {}) const;
};

/// What a kernel's caller passes: the address of a view, the session, or else a number.
struct Argument {
  std::optional<plan::View> view;
  Dim number;
  bool is_session = false;
};

/// One kernel function under construction. Addresses and open sizes become its parameters as they
/// are asked for, so kernels that differ only in those come out identical.
class Frame {
 public:
  /// The texts of failures are appended to `messages`.
  Frame(loops::Function& function, const Target& target, std::vector<std::string>& messages);

  loops::Builder b;
  const Target& target;

  /// The lanes of one register.
  int lanes_of(DType dtype) const { return target.vector_bytes / size_of(dtype); }
  Expr dim(const Dim& dim);
  Tensor bind(const plan::View& view);
  Expr session();
  /// Memory of the running thread, aligned for any vector.
  Expr scratch(int64_t bytes);
  void fail_if(Expr condition, std::string message);

  /// Makes each index within `extents` a task, and runs `body` on those given to this call. Every
  /// kernel does this once.
  void for_each_task(const Shape& extents, FunctionRef<void(const Exprs&)> body);

  /// Runs `body` on whole vectors from `begin` on, and then on what is left before `end`.
  void for_each_vector(Expr begin, Expr end, int lanes, FunctionRef<void(Expr, Lanes)> body);

  /// The same from 0, but the last vector keeps all its lanes. Gives how many exist, unless all do.
  void for_each_whole_vector(Expr end, int lanes, FunctionRef<void(Expr, Expr count)> body);

  /// Gives the address of each row within the last `axes` of a tensor, and how many elements of
  /// those axes come before it.
  void for_each_run(const Tensor& tensor, int axes, FunctionRef<void(Expr, Expr)> body);

  /// Nested loops over every index within `extents`.
  void for_each_index(std::span<const Expr> extents, FunctionRef<void(const Exprs&)> body);

  const std::vector<Argument>& arguments() const { return arguments_; }
  const Dim& tasks() const { return tasks_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  Expr first_task_;
  Expr end_task_;
  Expr scratch_;
  std::vector<std::string>& messages_;
  std::vector<Argument> arguments_;
  std::vector<std::pair<Dim, Expr>> dims_;
  Dim tasks_;
  int64_t scratch_bytes_ = 0;
};

/// An element of a table of Int32, as an index.
Expr load_index(Expr table, const loops::Operand& number);

/// The index within `extents` that has the row-major position `flat`.
Exprs unflatten(Expr flat, std::span<const Expr> extents);

Exprs joined(Exprs first, const Exprs& second);

}  // namespace kiln::kernels

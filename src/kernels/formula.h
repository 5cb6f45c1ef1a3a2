#pragma once

#include "kernels/frame.h"
#include "kernels/narrowing.h"

namespace kiln::kernels {

/// A planned expression, bound to a kernel's parameters.
class Formula {
 public:
  Formula(Frame& frame, const plan::Expression& expression);

  /// The same formula, with indices counted from `index`.
  Formula from(const Exprs& index) const;
  Expr evaluate(const Exprs& index, const Lanes& lanes, Expr anchor = {}) const;

  /// Roughly, the vector instructions that evaluating takes.
  int cost() const;
  /// As many lanes as a register holds of the widest type, or one where vectors would not help.
  int best_lanes() const;

 private:
  friend class Sink;
  struct Step {
    int term;
    std::optional<Narrowing> narrowing;
  };

  static std::vector<Step> find_steps(const plan::Expression& expression, const Target& target);
  bool narrows() const;
  /// Leaves out the addition of a vector of columns to the anchor, if nothing else reads that.
  void leave_out_addend();
  /// The values of a term that is Load or Gathered.
  Expr load(const plan::Expression::Term& term, const Exprs& index, const Lanes& lanes) const;
  /// `load` gives those.
  Expr evaluate(int lanes, Expr anchor,
                FunctionRef<Expr(const plan::Expression::Term&)> load) const;

  Frame* frame_;
  const plan::Expression* expression_;
  /// The terms that are computed, in order. Those that end a narrowing stand for all of it.
  std::shared_ptr<const std::vector<Step>> steps_;
  std::vector<Tensor> loads_;
  std::vector<Tensor> tables_;
  /// The term of the addition that is left out, and the load that it adds.
  int skipped_term_ = -1;
  int addend_ = -1;
};

/// A kernel's epilogue and first output: where each value of its anchor goes.
class Sink {
 public:
  /// One vector of the anchor's values, and a sink that is seen from its place.
  struct Store;
  using Stores = std::vector<Store>;

  /// Whether the kernel begins its sums from `start`, which then takes the place of a bias.
  enum class Start : uint8_t { Zero, Bias };

  Sink(Frame& frame, const plan::Kernel& kernel, Start start = Start::Zero);

  /// What the sums at the sink's own place begin from. None if that is zero.
  Expr start(const Lanes& lanes) const;

  const Exprs& shape() const { return output_.shape; }
  Sink from(const Exprs& index) const;
  void store(const Exprs& index, const Lanes& lanes, Expr anchor = {}) const;
  /// The same for several vectors, a few at a time. Their latencies then overlap, and narrow
  /// results share registers.
  void store(const Stores& stores) const;

  /// How many vectors are best evaluated at once.
  size_t group_size() const;
  /// One, unless the output's rows are dense.
  int best_lanes() const;

  /// Stores a register tile. `place_row` says where the vectors of a row go, or stores them itself.
  /// A long epilogue would crowd the tile out of its registers and be repeated for each row, so
  /// then the tile is parked and a loop does it.
  void finish_tile(const std::vector<Exprs>& tile,
                   FunctionRef<Stores(Expr row, const Exprs& values)> place_row) const;

 private:
  /// Makes one of each two or four neighbours, so that bytes are loaded and stored by the register.
  static Stores join_neighbours(const Stores& stores);
  Expr evaluate_group(std::span<const Store> group) const;
  static void store_group(std::span<const Store> group, Expr values);

  Formula formula_;
  Tensor output_;
};

struct Sink::Store {
  Sink sink;
  Lanes lanes;
  Expr anchor;
  /// Whether it continues the one before it, along the last axis.
  bool follows = false;
};

}  // namespace kiln::kernels

#pragma once

#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "reference/walk.h"

namespace kiln::reference {

/// The values that symbols have at this point of a run.
class Symbols {
 public:
  bool is_bound(const Dim& symbol) const { return values_.contains(symbol.as_symbol()); }
  /// Throws Error if the value is outside the symbol's bounds.
  void bind(const Dim& symbol, int64_t value);

  int64_t evaluate(const Dim& dim) const;
  Extents evaluate(const std::vector<Dim>& dims) const;

 private:
  std::unordered_map<const Atom*, int64_t> values_;
};

/// One execution of a node.
struct Call {
  const Node& node;
  const std::vector<Array>& inputs;
  Symbols& symbols;
  /// The bytes of the mutable table that the node names. Empty while it has its first value.
  std::vector<std::byte>* table = nullptr;

  Extents result_shape() const { return symbols.evaluate(node.types[0].shape); }
  /// Zeros of the type of a result.
  Array new_result(int index = 0) const;
};

/// The results of any node that needs neither variables nor regions. Throws Error if it fails.
std::vector<Array> evaluate(const Call& call);

// elementwise.cpp
Array compute(const op::Unary& op, const Call& call);
Array compute(const op::Binary& op, const Call& call);
Array compute(const op::Compare& op, const Call& call);
Array compute(const op::Select& op, const Call& call);
Array compute(const op::Cast& op, const Call& call);
Array compute(const op::Lookup& op, const Call& call);

// movement.cpp
Array compute(const op::Bitcast& op, const Call& call);
Array compute(const op::Reshape& op, const Call& call);
Array compute(const op::Transpose& op, const Call& call);
Array compute(const op::Broadcast& op, const Call& call);
Array compute(const op::Slice& op, const Call& call);
Array compute(const op::UpdateSlice& op, const Call& call);
Array compute(const op::Pad& op, const Call& call);
Array compute(const op::Concat& op, const Call& call);

// indexing.cpp
Array compute(const op::Gather& op, const Call& call);
Array compute(const op::Scatter& op, const Call& call);
Array compute(const op::NonZero& op, const Call& call);
Array compute(const op::FirstEqual& op, const Call& call);

// contraction.cpp
Array compute(const op::MatMul& op, const Call& call);
Array compute(const op::NarrowMatMul& op, const Call& call);
Array compute(const op::Conv& op, const Call& call);
Array compute(const op::ConvTranspose& op, const Call& call);

// reduction.cpp
Array compute(const op::Pool& op, const Call& call);
Array compute(const op::Reduce& op, const Call& call);
Array compute(const op::ArgReduce& op, const Call& call);
Array compute(const op::Scan& op, const Call& call);
Array compute(const op::Softmax& op, const Call& call);
Array compute(const op::LayerNorm& op, const Call& call);
std::vector<Array> compute(const op::TopK& op, const Call& call);

// routines.cpp
std::vector<Array> compute(const op::RuntimeCall& op, const Call& call);

// resize.cpp
Array compute(const op::Resize& op, const Call& call);

}  // namespace kiln::reference

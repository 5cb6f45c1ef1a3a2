#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/builder.h"

namespace kiln {

/// Keeps arithmetic on dims, which does not wrap, from replacing arithmetic on tensors that does.
///
/// An element of a DimValues is its dim wrapped to the element type. Sums, products and moves give
/// the same whether they wrap early or late, so they fold. Anything else needs the dim to be the
/// element itself:
///
///     h * w / 4             h * w is no more than the size of a tensor    folds
///     h * 300 / 4           would overflow only for a huge h              folds, with a check
///     h * 1103515245 % 7    is meant to overflow                          is left to tensors
class DimRanges {
 public:
  /// What is learnt inside a region is forgotten on leaving it.
  void enter_region() { regions_.emplace_back(); }
  void leave_region() { regions_.pop_back(); }

  /// Learns that the extents of a tensor that the model holds, and their products, are sizes.
  void add_tensor(const Type& type);

  /// Whether `results`, which fold_dims gave, may stand for the node. Appends the checks that this
  /// takes.
  bool admit_fold(Builder& b, const Node& node, const std::vector<Dim>& results);

  /// Fails a run in which `dim`, an element of an Int32 tensor, has wrapped.
  void assume_unwrapped(Builder& b, const Dim& dim);

 private:
  struct DimHash {
    size_t operator()(const Dim& dim) const { return dim.hash(); }
  };
  struct Facts {
    std::unordered_set<uint64_t> shapes_seen;
    /// For a dim with no offset and no common factor, the largest multiple that is a size.
    std::unordered_map<Dim, double, DimHash> multiples;
    std::unordered_set<Dim, DimHash> unwrapped;
  };

  void add_size(const Dim& dim, double times);
  bool is_size(const Dim& dim) const;
  bool fits_int32(const Dim& dim) const;

  std::vector<Facts> regions_ = std::vector<Facts>(1);
};

}  // namespace kiln

#pragma once

// Dense layers and embeddings whose weights of 2 or 4 bits are never widened in memory.

#include <optional>
#include <string_view>

#include "graph/builder.h"

namespace kiln {

/// weights[outputs, depth], each of which stands for scale * (weight - zero point).
class NarrowMatrix {
 public:
  struct Stored {
    int bits;
    bool is_signed;
    int64_t outputs;
    int64_t depth;
    /// Row after row, with the first weight of each byte in its lowest bits.
    std::string_view bytes;
    /// Float16 or Float32 [outputs, blocks].
    Array scales;
    /// Integers of that shape, or empty for zeros.
    Array zero_points;
  };

  /// Nothing if the depth, the blocks or the zero points do not suit a NarrowMatMul.
  static std::optional<NarrowMatrix> pack(const Stored& stored);

  int64_t depth() const { return depth_; }
  bool has_zero_points() const { return zero_points_.has_value(); }

  /// x[..., depth] times the real weights. `x` is Float32, or is quantised bytes if the weights
  /// have no zero points; its scale is then left out.
  Value product(Builder& b, Value x) const;
  /// The same in Int32, for bytes and without any scale.
  Value integer_product(Builder& b, Value x) const;
  /// What those two give for a row of ones.
  Value totals(Builder& b) const;
  Value integer_totals(Builder& b) const;

  /// The Float32 rows that a vector of integers names.
  Value rows(Builder& b, Value ids) const;

 private:
  Value with_depth(Builder& b, Value x) const;

  op::NarrowMatMul op_{};
  int64_t depth_ = 0;
  Array words_;
  Array scales_;
  std::optional<Array> zero_points_;
};

}  // namespace kiln

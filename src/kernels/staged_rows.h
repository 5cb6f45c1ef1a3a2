#pragma once

#include "kernels/frame.h"

namespace kiln::kernels {

/// A block of a product's rows in scratch memory, in the form that its instruction reads: dense,
/// padded with zeros to whole steps, and with floats as one or two parts of bfloat16.
class StagedRows {
 public:
  StagedRows(Frame& frame, const plan::Kernel& kernel);

  /// The instructions along the depth, and the bytes from one row to the next.
  int64_t steps() const { return steps_; }
  int64_t stride() const { return stride_; }
  Expr address(Expr row) const { return offset(rows_, row * stride_); }

  /// `source` is seen from the start of the row.
  void stage(const Tensor& source, Expr row) const;

  /// Whether two parts cannot stand for a row: it holds NaN, an infinity or a huge value, or only
  /// tiny ones.
  Expr is_unusual(Expr row) const { return b_.load({DType::Bool}, offset(marks_, row)); }

 private:
  Frame& frame_;
  loops::Builder& b_;
  const plan::Tiling& tiling_;
  int64_t depth_;
  int64_t step_bytes_;
  int64_t steps_;
  int64_t stride_;
  Expr rows_;
  Expr marks_;
};

}  // namespace kiln::kernels

#pragma once

// Ops that only move elements, for tensors of any rank and with open extents. graph/ops.h has their
// contracts.

#include "emit/tflite/writer.h"
#include "graph/ops.h"

namespace kiln::emit_tflite {

bool may_be_empty(const Shape& shape);

/// The extent that an axis has in a run, as an Int32[1].
Tensor measure(const Tensor& x, int axis);

/// The same elements in a tensor that an operator writes.
Tensor copy(const Tensor& x);
Tensor reshape(const Tensor& x, const Shape& shape);
/// The shape as [the axes before `axis`, that axis, those after it].
Shape around_axis(const Shape& shape, int axis);
Tensor transpose(const Tensor& x, const std::vector<int>& permutation);
Tensor broadcast(const Tensor& x, const Shape& shape);
Tensor concat(const Tensors& parts, int axis);
Tensor slice(const Tensor& x, const op::Slice& slice);
Tensor slice_axis(const Tensor& x, int axis, const Dim& start, const Dim& extent,
                  int64_t stride = 1);
Tensor update_slice(const Tensor& x, const Tensor& update, const std::vector<Dim>& starts);
Tensor pad(const Tensor& x, const op::Pad& pad, const Tensor& fill);
Tensor pad_axis(const Tensor& x, int axis, const Dim& before, const Dim& after, const Tensor& fill);

}  // namespace kiln::emit_tflite

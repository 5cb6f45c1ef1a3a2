// The writer's run-time checks. TFLite has no assert, but a read out of range fails the run.

#include <utility>

#include "emit/tflite/ops/arithmetic.h"
#include "emit/tflite/ops/indexing.h"
#include "emit/tflite/ops/movement.h"
#include "emit/tflite/ops/reductions.h"
#include "emit/tflite/writer.h"

namespace kiln::emit_tflite {

void Writer::require(const Tensor& condition) {
  const Tensor holds =
      product(condition.shape) == 1
          ? condition
          : reduce(reshape(condition, {product(condition.shape)}), {Combiner::Min, {0}});
  const Tensor index = cast(apply(Builtin::LOGICAL_NOT, reshape(holds, {1, 1})), DType::Int32);
  // Unlike GATHER, this op checks its indices in TFLite Micro too.
  std::optional<Tensor>& checked = scopes_.back().checked;
  const Tensor zero = checked ? *checked : constant(Array(DType::Float32, {1}));
  checked = write(Builtin::GATHER_ND, {zero, index}, zero.type());
}

void Writer::await_checks(Tensors& results) {
  const std::optional<Tensor> checked = std::exchange(scopes_.back().checked, std::nullopt);
  if (!checked) {
    return;
  }
  const Tensor zero = reshape(cast(*checked, DType::Int32), {});
  for (Tensor& result : results) {
    // A copy of what a loop carries, such as a list, would cost more than the rest of its step.
    const bool is_output = scopes_.size() == 1;
    if (is_output || product(result.shape) == 1) {
      Shape stacked = result.shape;
      stacked.insert(stacked.begin(), 1);
      result = take(reshape(result, stacked), zero, 0);
    }
  }
}

}  // namespace kiln::emit_tflite

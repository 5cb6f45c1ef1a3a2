#include "import/keras/layers/categories.h"

#include "compose/ops/indexing.h"

namespace kiln::keras {

void refuse_sparse_result(Call& call) {
  if (call.config.flag("sparse", false)) {
    fail("Tensorkiln does not support a sparse result");
  }
}

Value encode_categories(Call& call, Value ids, int64_t depth, DType dtype, Value weights) {
  Builder& b = call.b;
  const std::string mode =
      call.config.choice("output_mode", "binary count multi_hot one_hot tf_idf");
  refuse_sparse_result(call);
  if (!call.release.is_keras3() || (mode != "one_hot" && ids.rank() <= 2)) {
    assert_not_negative(b, ids, "a category is negative");
  }
  const bool drops_axis =
      mode == "one_hot" && ids.rank() > (call.release.is_keras3() ? 1 : 0) && ids.dim(-1) == 1;
  Value hot = one_hot(b, drops_axis ? b.squeeze(ids, {-1}) : ids, depth, b.scalar(dtype, 1),
                      b.scalar(dtype, 0), -1);
  if (mode == "one_hot") {
    return hot;
  }
  hot = weights ? b.mul(hot, b.expand_dims(b.cast(weights, dtype), -1)) : hot;
  return b.reduce(mode == "count" || mode == "tf_idf" ? Combiner::Sum : Combiner::Max, hot,
                  {ids.rank() > 1 ? 1 : 0}, false);
}

}  // namespace kiln::keras

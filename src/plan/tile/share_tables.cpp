#include "plan/tile/share_tables.h"

#include <algorithm>
#include <set>

#include "plan/ir/timeline.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

/// A smaller one is not worth the slower reads.
constexpr size_t kLeastBytes = 64 << 10;

/// Whether the step gathers rows of all of a constant Float32 matrix.
bool gathers_rows(const Plan& plan, const Step& step) {
  const auto* kernel = std::get_if<Kernel>(&step.action);
  if (kernel == nullptr || kernel->anchor == nullptr || !kernel->anchor->is<op::Gather>()) {
    return false;
  }
  const View& table = kernel->inputs[0];
  const Buffer& buffer = plan.buffers[table.buffer];
  return *kernel->anchor->as<op::Gather>() == op::Gather{0, 0} &&
         kernel->inputs[1].shape.back() == 1 && buffer.kind == Buffer::Kind::Weights &&
         buffer.content.byte_size() >= kLeastBytes && buffer.content.rank() == 2 &&
         table == dense_view(table.buffer, DType::Float32, to_shape(buffer.content.shape()));
}

bool holds_rows_of(const Array& panels, const Packing& packing, const Array& table) {
  const int64_t depth = table.shape()[1];
  if (panels.dtype() != DType::Float32 || panels.size() != packing.size() ||
      packing.dot_width != 1 || packing.columns != table.shape()[0] ||
      packing.runs * packing.run != depth) {
    return false;
  }
  const uint32_t* element = table.values<uint32_t>().data();
  for (int64_t row = 0; row < packing.columns; ++row) {
    const int64_t first = row - (row % packing.panel);
    const int64_t width = round_up(std::min(packing.panel, packing.columns - first), packing.lanes);
    const uint32_t* column = &panels.values<uint32_t>()[(first * depth) + row - first];
    for (int64_t k = 0; k < depth; ++k) {
      if (column[k * width] != *element++) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

void share_tables(Plan& plan, const PackedWeights& packed) {
  std::map<int, std::vector<Kernel*>> gathers;
  std::set<int> needed_whole;
  for_each_list(plan.steps, [&](Steps& steps) {
    for (Step& step : steps) {
      const bool is_gather = gathers_rows(plan, step);
      const std::vector<View*> views = views_of(step);
      if (is_gather) {
        gathers[views[0]->buffer].push_back(&std::get<Kernel>(step.action));
      }
      for (size_t i = is_gather ? 1 : 0; i < views.size(); ++i) {
        needed_whole.insert(views[i]->buffer);
      }
    }
  });
  const Multiply multiply = plan.target.multiply_for(DType::Float32);
  for (const auto& [table, kernels] : gathers) {
    const Array& content = plan.buffers[table].content;
    const auto twin = std::ranges::find_if(packed, [&](const auto& entry) {
      const auto& packing = std::get<Packing>(entry.first);
      return packing.lanes == multiply.lanes &&
             holds_rows_of(plan.buffers[entry.second.buffer].content, packing, content);
    });
    if (twin == packed.end() || needed_whole.contains(table)) {
      continue;
    }
    for (Kernel* kernel : kernels) {
      kernel->inputs[0] = dense_view(twin->second.buffer, DType::Float32, {twin->second.size()});
      kernel->tiling.is_packed = true;
      kernel->tiling.multiply = multiply;
      kernel->tiling.vectors =
          static_cast<int>(std::get<Packing>(twin->first).panel / multiply.lanes);
    }
  }
}

}  // namespace kiln::plan

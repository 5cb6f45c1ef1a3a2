// The scheduler's If and While. Values cross a region's edge by copies into dense buffers, most of
// which `elide_copies` removes again.

#include <algorithm>

#include "plan/schedule/scheduler.h"

namespace kiln::plan {

Steps Scheduler::nested(FunctionRef<void()> build) {
  scopes_.emplace_back();
  build();
  Steps steps = std::move(scopes_.back().steps);
  scopes_.pop_back();
  return steps;
}

std::vector<View> Scheduler::result_buffers(const Node& node) {
  std::vector<View> buffers;
  for (const Value result : node.results()) {
    buffers.push_back(views_[result] = temporary_for(result));
    plan_.buffers.back().is_resized = std::ranges::any_of(
        result.shape(), [&](const Dim& dim) { return std::ranges::count(node.symbols, dim) > 0; });
  }
  return buffers;
}

void Scheduler::deliver(const Values& values, const std::vector<View>& buffers,
                        const std::vector<Values>& receivers, bool is_back_edge) {
  // A value that lies in one of the buffers would be overwritten before it is read.
  std::vector<View> sources;
  for (size_t i = 0; i < values.size(); ++i) {
    const View& view = view_of(values[i]);
    const bool is_at_risk = std::ranges::count(buffers, view.buffer, &View::buffer) > 0;
    sources.push_back(is_at_risk && view != buffers[i] ? copy_to_temporary(view) : view);
  }
  AssignDims extents;
  for (size_t i = 0; i < values.size(); ++i) {
    const View target = dense_view(buffers[i].buffer, values[i].dtype(), values[i].shape());
    if (sources[i] == target) {
      continue;
    }
    const Buffer& buffer = plan_.buffers[target.buffer];
    if (buffer.is_resized && buffer.kind == Buffer::Kind::Growing) {
      add({Reserve{target.buffer, target.bytes()}});
    }
    Kernel copy = copy_kernel(sources[i], target, name_);
    copy.is_back_edge = is_back_edge;
    copy.is_branch_result = receivers[0][i].node->is<op::If>();
    add({std::move(copy)});
    for (const Values& receiver : receivers) {
      for (int axis = 0; axis < target.rank(); ++axis) {
        if (const Dim& dim = receiver[i].dim(axis);
            std::ranges::count(receiver[i].node->symbols, dim) > 0) {
          extents.symbols.push_back(dim);
          extents.values.push_back(target.shape[axis]);
        }
      }
    }
  }
  if (!extents.symbols.empty()) {
    add({std::move(extents)});
  }
}

void Scheduler::schedule_if(const Node& node) {
  const std::vector<View> buffers = result_buffers(node);
  for (const View& view : buffers) {
    // Either branch may be the first to write it.
    Buffer& buffer = plan_.buffers[view.buffer];
    buffer.is_resized = buffer.is_resized || buffer.kind == Buffer::Kind::Growing;
  }
  const auto branch = [&](const Region& region) {
    return nested([&] {
      schedule_region(region);
      name_ = node.name;
      deliver(region.results, buffers, {node.results()}, false);
    });
  };
  add({Branch{view_of(node.inputs[0]), branch(node.regions[0]), branch(node.regions[1])}});
}

void Scheduler::schedule_while(const Node& node) {
  const std::vector<View> buffers = result_buffers(node);
  std::vector<Values> receivers{node.results()};
  for (const Region& region : node.regions) {
    Values& parameters = receivers.emplace_back();
    for (size_t i = 0; i < buffers.size(); ++i) {
      const Value parameter = parameters.emplace_back(region.parameters[i]->result());
      views_[parameter] = dense_view(buffers[i].buffer, parameter.dtype(), parameter.shape());
    }
  }
  deliver(node.inputs, buffers, receivers, false);

  Repeat loop;
  loop.test = nested([&] { schedule_region(node.regions[0]); });
  loop.condition = view_of(node.regions[0].results[0]);
  loop.body = nested([&] {
    schedule_region(node.regions[1]);
    name_ = node.name;
    deliver(node.regions[1].results, buffers, receivers, true);
  });
  add({std::move(loop)});
}

}  // namespace kiln::plan

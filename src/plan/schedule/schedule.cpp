#include "plan/schedule/schedule.h"

#include "plan/schedule/scheduler.h"

namespace kiln::plan {

void Scheduler::run() {
  const Region& body = plan_.graph.body;
  const auto add_buffer = [&](Buffer::Kind kind, size_t place, const Type& type) {
    const Dim bytes = type.size() * size_of(type.dtype);
    const int buffer = plan_.add_buffer({kind, bytes, static_cast<int64_t>(place)});
    return dense_view(buffer, type.dtype, type.shape);
  };
  for (const State& state : plan_.graph.states) {
    const Type type{state.initial.dtype(), to_shape(state.initial.shape())};
    states_.push_back(add_buffer(Buffer::Kind::State, 0, type));
    plan_.buffers.back().content = state.initial;
  }
  for (size_t i = 0; i < plan_.inputs.size(); ++i) {
    plan_.inputs[i].view = add_buffer(Buffer::Kind::Input, i, plan_.inputs[i].type);
    views_[body.parameters[i]->result()] = plan_.inputs[i].view;
  }
  for (size_t i = 0; i < plan_.outputs.size(); ++i) {
    if (Port& output = plan_.outputs[i]; is_static(output.type.shape)) {
      output.view = add_buffer(Buffer::Kind::Output, i, output.type);
      if (output.type.shape == body.results[i].shape() && output.type.dtype != DType::String) {
        homes_.try_emplace(body.results[i], output.view);
      }
    }
  }

  plan_.steps = nested([&] {
    for (const auto& input : body.parameters) {
      if (input->types[0].dtype == DType::String) {
        name_ = input->name;
        views_[input->result()] = take_strings(view_of(input->result()));
      }
    }
    schedule_region(body);
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      Port& output = plan_.outputs[i];
      name_ = output.name;
      if (output.type.dtype == DType::String) {
        give_strings(dense_view_of(body.results[i]), output);
        continue;
      }
      if (is_static(output.type.shape)) {
        add_copy(view_of(body.results[i]), output.view);
        continue;
      }
      // The session's own memory, since the caller may reuse an input while it reads the result.
      output.view = dense_view_of(body.results[i]);
      const Buffer::Kind kind = plan_.buffers[output.view.buffer].kind;
      if (kind != Buffer::Kind::Temporary && kind != Buffer::Kind::Growing) {
        output.view = copy_to_temporary(output.view);
      }
    }
  });
  finish_strings();
}

void Scheduler::add_copy(const View& from, const View& to) {
  const bool is_same_place = from.buffer == to.buffer && from.offset == to.offset &&
                             (from.strides == to.strides || (from.is_dense() && to.is_dense()));
  if (!is_same_place) {
    add({copy_kernel(from, to, name_)});
  }
}

View Scheduler::copy_to_temporary(const View& view) {
  View copy = plan_.add_temporary(view.dtype, view.shape);
  add_copy(view, copy);
  return copy;
}

View Scheduler::dense_view_of(Value value) {
  if (const View& view = view_of(value); view.is_dense()) {
    return *reshaped(view, view.shape);
  }
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.dense_copies.find(value); found != scope.dense_copies.end()) {
      return found->second;
    }
  }
  return scopes_.back().dense_copies[value] = copy_to_temporary(view_of(value));
}

View Scheduler::destination(Value value, bool must_be_dense) {
  const auto home = homes_.find(value);
  const bool is_usable = home != homes_.end() && (!must_be_dense || home->second.is_dense());
  return views_[value] = is_usable ? home->second : temporary_for(value);
}

void Scheduler::schedule_region(const Region& region) {
  const std::vector<Group> groups = fuse(region, options_.choices.fuse != 0);
  find_homes(plan_, groups, options_.choices.place != 0, &region != &plan_.graph.body, homes_);
  for (const Group& group : groups) {
    name_ = (group.anchor != nullptr ? group.anchor : group.root)->name;
    if (group.anchor == nullptr || takes_epilogue(*group.anchor)) {
      schedule_fused(group);
    } else {
      schedule_node(*group.anchor);
    }
  }
}

void Scheduler::schedule_node(const Node& node) {
  const Value result = node.result();
  if (const auto* constant = node.as<op::Constant>()) {
    views_[result] = result.dtype() == DType::String ? add_constant_strings(constant->value)
                                                     : plan_.add_weights(constant->value);
  } else if (node.is<op::RuntimeCall>()) {
    schedule_call(node);
  } else if (const auto* values = node.as<op::DimValues>()) {
    add({WriteDims{destination(result, true), values->dims}});
  } else if (node.is<op::ReadDims>()) {
    add({ReadDims{dense_view_of(node.inputs[0]), node.symbols, node.name}});
  } else if (const auto* assertion = node.as<op::Assert>()) {
    const std::string where = node.name.empty() ? "" : "node '" + node.name + "': ";
    add({Check{view_of(node.inputs[0]), where + assertion->message}});
  } else if (const auto* read = node.as<op::ReadState>()) {
    add_copy(states_[read->state], destination(result));
  } else if (const auto* write = node.as<op::WriteState>()) {
    add_copy(view_of(node.inputs[0]), states_[write->state]);
  } else if (const auto* update = node.as<op::UpdateSlice>()) {
    const View whole = views_[result] = copy_to_temporary(view_of(node.inputs[0]));
    add_copy(view_of(node.inputs[1]), sliced(whole, update->starts, node.inputs[1].shape()));
  } else if (node.is<op::Concat>() || node.is<op::Pad>()) {
    schedule_assembly(node);
  } else if (node.is<op::If>()) {
    schedule_if(node);
  } else if (node.is<op::While>()) {
    schedule_while(node);
  } else if (node.is<op::Reshape>() || node.is<op::Bitcast>() || node.is<op::Transpose>() ||
             node.is<op::Slice>() || node.is<op::Broadcast>()) {
    views_[result] = derive_view(node);
  } else {
    schedule_unfused(node);
  }
}

View Scheduler::derive_view(const Node& node) {
  const Type& type = node.types[0];
  const View& source = view_of(node.inputs[0]);
  if (const auto* transpose = node.as<op::Transpose>()) {
    return transposed(source, transpose->permutation);
  }
  if (node.is<op::Broadcast>()) {
    return broadcast(source, type.shape);
  }
  if (const auto* slice = node.as<op::Slice>()) {
    View view = sliced(source, slice->starts, slice->shape);
    for (int axis = 0; axis < view.rank(); ++axis) {
      view.strides[axis] = view.strides[axis] * slice->strides[axis];
    }
    return view;
  }
  if (size_of(type.dtype) == size_of(source.dtype)) {
    if (std::optional<View> view = reshaped(source, type.shape)) {
      view->dtype = type.dtype;
      return *view;
    }
  }
  // The source is aligned only as its own elements are. Complex numbers ask no more.
  const bool may_misalign = size_of(type.dtype) > size_of(source.dtype) &&
                            type.dtype != DType::Complex64 && plan_.target.aligns_elements;
  const View dense = may_misalign ? copy_to_temporary(source) : dense_view_of(node.inputs[0]);
  View view = dense_view(dense.buffer, type.dtype, type.shape);
  view.offset = dense.offset;
  return view;
}

void Scheduler::schedule_assembly(const Node& node) {
  const View whole = destination(node.result());
  const std::vector<View> parts = parts_of(node, whole);
  for (size_t i = 0; i < parts.size(); ++i) {
    add_copy(view_of(node.inputs[i]), parts[i]);
  }
  const auto* pad = node.as<op::Pad>();
  if (pad == nullptr) {
    return;
  }
  // The border is two slabs for each axis, each within the interior of the earlier axes.
  Kernel border{Algorithm::Fill, name_, nullptr, {view_of(node.inputs[1])}};
  View rest = whole;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const auto stretch = [&](const Dim& start, const Dim& extent) {
      std::vector<Dim> starts(whole.rank());
      Shape shape = rest.shape;
      starts[axis] = start;
      shape[axis] = extent;
      return sliced(rest, starts, shape);
    };
    const Dim& inside = node.inputs[0].dim(axis);
    for (const View& slab :
         {stretch(0, pad->before[axis]), stretch(pad->before[axis] + inside, pad->after[axis])}) {
      if (slab.size() != 0) {
        border.outputs.push_back(slab);
      }
    }
    rest = stretch(pad->before[axis], inside);
  }
  if (!border.outputs.empty()) {
    add({std::move(border)});
  }
}

void schedule(Plan& plan, const Options& options) {
  Scheduler(plan, options).run();
}

}  // namespace kiln::plan

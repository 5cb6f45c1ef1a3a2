// Kernels in which each step depends on the one before.

#include "kernels/arithmetic.h"
#include "kernels/generators.h"

namespace kiln::kernels {

void generate_scan(Frame& frame, const plan::Kernel& kernel) {
  loops::Builder& b = frame.b;
  const op::Scan& scan = *kernel.anchor->as<op::Scan>();
  const Tensor input = frame.bind(kernel.inputs[0]);
  const Tensor output = frame.bind(kernel.outputs[0]);
  const Expr length = input.shape[1];
  frame.for_each_task({kernel.inputs[0].shape[0]}, [&](const Exprs& outer) {
    const auto strip = [&](Expr column, const Lanes& lanes) {
      const loops::Variable total =
          b.variable(make_constant(b, identity_of(scan.combiner, input.dtype), lanes.count));
      b.loop(length, [&](Expr step) {
        const Exprs index{outer[0], scan.reverse ? length - 1 - step : step, column};
        const Expr before = total.get();
        total.set(combine(scan.combiner, before, input.load(index, lanes)));
        output.store(index, scan.exclusive ? before : total.get(), lanes);
      });
    };
    frame.for_each_vector(b.index(0), input.shape[2], frame.lanes_of(input.dtype), strip);
  });
}

void generate_scatter(Frame& frame, const plan::Kernel& kernel) {
  loops::Builder& b = frame.b;
  const Combiner combiner = kernel.anchor->as<op::Scatter>()->combiner;
  const Tensor indices = frame.bind(kernel.inputs[0]);
  const Tensor updates = frame.bind(kernel.inputs[1]);
  const Tensor output = frame.bind(kernel.outputs[0]);
  frame.for_each_task({}, [&](const Exprs&) {
    b.loop(indices.shape[0], [&](Expr update) {
      Exprs index;
      for (int64_t axis = 0; axis < kernel.inputs[0].shape[1].value(); ++axis) {
        index.push_back(load_checked_index(frame, *kernel.anchor, indices, {update, b.index(axis)},
                                           output.shape[axis]));
      }
      const Tensor row{output.from(index).base,
                       output.dtype,
                       {updates.shape[1]},
                       {b.index(size_of(output.dtype))}};
      frame.for_each_vector(
          b.index(0), updates.shape[1], frame.lanes_of(output.dtype),
          [&](Expr i, const Lanes& lanes) {
            const Expr old = row.load({i}, lanes);
            row.store({i}, combine(combiner, old, updates.load({update, i}, lanes)), lanes);
          });
    });
  });
}

void generate_non_zero(Frame& frame, const plan::Kernel& kernel) {
  loops::Builder& b = frame.b;
  const Tensor input = frame.bind(kernel.inputs[0]);
  const Tensor positions = frame.bind(kernel.outputs[0]);
  const Tensor result = frame.bind(kernel.outputs[1]);
  frame.for_each_task({}, [&](const Exprs&) {
    // Every position is written, and only the true ones are kept, so there is no branch.
    const loops::Variable count = b.variable(b.index(0));
    b.loop(input.shape[0], [&](Expr i) {
      positions.store({count.get()}, i);
      count.set(count.get() + convert(input.load({i}), DType::Int64));
    });
    result.store({}, count.get());
  });
}

void generate_top_k(Frame& frame, const plan::Kernel& kernel) {
  const Tensor keys = frame.bind(kernel.inputs[0]);
  const Tensor indices = frame.bind(kernel.outputs[0]);
  const bool has_room = kernel.outputs.size() > 1;
  const Tensor room = has_room ? frame.bind(kernel.outputs[1]) : Tensor();
  const Expr skipped = frame.dim(kernel.anchor->as<op::TopK>()->skipped);
  frame.for_each_task({kernel.inputs[0].shape[0]}, [&](const Exprs& row) {
    Exprs arguments{keys.from(row).base, keys.shape[1], indices.from(row).base, indices.shape[1]};
    if (has_room) {
      arguments.insert(arguments.end(), {skipped, room.from(row).base});
    }
    frame.b.external(has_room ? "kiln_sort" : "kiln_top_k", loops::kStatus, arguments);
  });
}

void generate_first_equal(Frame& frame, const plan::Kernel& kernel) {
  const Tensor keys = frame.bind(kernel.inputs[0]);
  const Exprs arguments{keys.base, keys.shape[0], frame.bind(kernel.outputs[0]).base,
                        frame.bind(kernel.outputs[1]).base};
  frame.for_each_task(
      {}, [&](const Exprs&) { frame.b.external("kiln_first_equal", loops::kStatus, arguments); });
}

void generate_routine_call(Frame& frame, const plan::Kernel& kernel) {
  loops::Builder& b = frame.b;
  constexpr int64_t kOperandBytes = 16;  // A kiln_operand.
  std::vector<plan::View> views = kernel.inputs;
  views.insert(views.end(), kernel.outputs.begin(), kernel.outputs.end());
  Exprs fields;
  for (const plan::View& view : views) {
    fields.push_back(frame.bind(plan::View{view.buffer, view.dtype, {}, {}, view.offset}).base);
    fields.push_back(frame.dim(view.size()));
  }
  const Expr operands = frame.scratch(kOperandBytes * std::ssize(views));
  const Expr session = frame.session();
  const Expr first_element =
      frame.dim(kernel.anchor != nullptr ? kernel.anchor->as<op::RuntimeCall>()->first_element : 0);
  frame.for_each_task({}, [&](const Exprs&) {
    for (int64_t i = 0; i < std::ssize(fields); ++i) {
      b.store(offset(operands, i * kOperandBytes / 2), fields[i]);
    }
    const Expr job =
        b.external("kiln_open_job", loops::kPointer, {session, operands, first_element});
    const Expr status =
        b.external("kiln_text_" + std::string(name_of(kernel.routine)), loops::kStatus, {job});
    b.return_if(not_equal(status, 0), status);
  });
}

}  // namespace kiln::kernels

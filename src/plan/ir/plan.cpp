#include "plan/ir/plan.h"

#include <algorithm>

#include "plan/ir/timeline.h"

namespace kiln::plan {

int Plan::add_buffer(Buffer buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<int>(buffers.size()) - 1;
}

View Plan::add_temporary(DType dtype, const Shape& shape) {
  return dense_view(add_buffer(make_temporary(product(shape) * size_of(dtype))), dtype, shape);
}

View Plan::add_weights(const Array& content) {
  const auto bytes = static_cast<int64_t>(content.byte_size());
  return dense_view(add_buffer({Buffer::Kind::Weights, bytes, 0, content}), content.dtype(),
                    to_shape(content.shape()));
}

Dim Plan::new_symbol(const std::string& name, Bounds bounds) {
  const int id = graph.symbol_count++;
  return Dim::symbol(id, name + std::to_string(id), bounds);
}

Buffer make_temporary(const Dim& bytes) {
  constexpr int64_t kLargestInArena = int64_t{1} << 30;
  const bool grows = bytes.bounds().upper > kLargestInArena;
  return {grows ? Buffer::Kind::Growing : Buffer::Kind::Temporary, bytes};
}

const Kernel* as_copy(const Step* step) {
  const auto* kernel = step != nullptr ? std::get_if<Kernel>(&step->action) : nullptr;
  const bool is_copy = kernel != nullptr && kernel->anchor == nullptr &&
                       kernel->epilogue.terms.size() == 1 && kernel->epilogue.loads.size() == 1;
  return is_copy ? kernel : nullptr;
}

std::vector<View*> views_of(Step& step) {
  std::vector<View*> views;
  const auto add_all = [&](std::vector<View>& list) {
    for (View& view : list) {
      views.push_back(&view);
    }
  };
  if (auto* kernel = std::get_if<Kernel>(&step.action)) {
    for (auto* list : {&kernel->inputs, &kernel->prologue.loads, &kernel->prologue.tables,
                       &kernel->epilogue.loads, &kernel->epilogue.tables, &kernel->outputs}) {
      add_all(*list);
    }
  } else if (auto* read = std::get_if<ReadDims>(&step.action)) {
    views.push_back(&read->source);
  } else if (auto* write = std::get_if<WriteDims>(&step.action)) {
    views.push_back(&write->destination);
  } else if (auto* check = std::get_if<Check>(&step.action)) {
    views.push_back(&check->condition);
  } else if (auto* branch = std::get_if<Branch>(&step.action)) {
    views.push_back(&branch->condition);
  } else if (auto* repeat = std::get_if<Repeat>(&step.action)) {
    views.push_back(&repeat->condition);
  } else if (auto* sweep = std::get_if<Sweep>(&step.action)) {
    add_all(sweep->kept);
  } else if (auto* share = std::get_if<Share>(&step.action)) {
    add_all(share->kept);
  }
  return views;
}

std::vector<View*> result_views(Kernel& kernel) {
  std::vector<View*> views{kernel.outputs.data()};
  for (View& load : kernel.epilogue.loads) {
    views.push_back(&load);
  }
  return views;
}

bool checks_indices(const Kernel& kernel) {
  return kernel.algorithm == Algorithm::Scatter || kernel.algorithm == Algorithm::Routine ||
         (kernel.anchor != nullptr && kernel.anchor->is<op::Gather>()) ||
         std::ranges::count(kernel.prologue.terms, Expression::Term::Kind::Gathered,
                            &Expression::Term::kind) > 0;
}

bool is_transposing(const Kernel& kernel) {
  return kernel.anchor == nullptr &&
         std::ranges::any_of(kernel.epilogue.loads, [](const View& load) {
           return load.rank() > 1 && load.strides.end()[-2] == 1 && load.strides.back() != 0 &&
                  load.strides.back() != 1;
         });
}

std::span<const Dim> depth_of(const Kernel& kernel) {
  const Shape& weights = kernel.inputs[1].shape;
  const auto leading = std::span(weights).first(weights.size() - 1);
  return kernel.anchor->is<op::Conv>() ? leading : leading.last(1);
}

Kernel copy_kernel(const View& from, const View& to, std::string name) {
  Kernel kernel{.name = std::move(name), .outputs = {to}};
  kernel.epilogue = {{{Expression::Term::Kind::Load, from.dtype}}, {from}};
  return kernel;
}

int64_t estimate(const Dim& dim) {
  static constexpr int64_t kUsual = 32;
  const int64_t value = dim.evaluate([](const Atom& symbol) {
    return std::clamp(kUsual, symbol.bounds.lower,
                      std::max(symbol.bounds.lower, symbol.bounds.upper));
  });
  return std::max<int64_t>(value, dim.is_constant() ? 0 : 1);
}

}  // namespace kiln::plan

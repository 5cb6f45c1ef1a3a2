// Ops on variables. Those on references return the reference; those on resources return nothing,
// which the same functions serve, as nothing reads their result.

#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/importer.h"
#include "import/tensorflow/flow/structure_table.h"
#include "import/tensorflow/flow/table_nodes.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

enum class Update : uint8_t { Replace, Add, Sub, Mul, Div, Min, Max };

/// Routines trust the layout of a table, so nothing else may write it.
VariableHandle variable_of(const Invocation& call) {
  if (is_table(*node_of(call.variable(0)))) {
    fail("'{}' is a table, not a variable", node_of(call.variable(0))->name());
  }
  return call.variable(0);
}

Value current(const Invocation& call) {
  return call.importer.variables.read(call.b, variable_of(call));
}

Items store(const Invocation& call, Value value) {
  call.importer.variables.write(call.b, variable_of(call), value, call.importer.is_in_region());
  return {call.variable(0)};
}

template <VariableHandle::Kind kKind>
Items declare(const Invocation& call) {
  return {call.importer.variables.declare(call.node.definition(), call.importer.callers(), kKind)};
}

Items read_variable(const Invocation& call) {
  return {current(call)};
}

Items variable_shape(const Invocation& call) {
  return {call.b.from_dims(current(call).shape(), call.node.dtype("out_type", DType::Int32))};
}

Items is_initialized(const Invocation& call) {
  return {call.importer.variables.is_initialized(call.b, call.variable(0))};
}

Items resource_gather(const Invocation& call) {
  const Value indices = call.tensor(1);
  const int64_t declared = call.node.integer("batch_dims", 0);
  const int batch_axes = normalize_axis(declared, indices.rank() + (declared < 0 ? 0 : 1));
  return {call.b.gather(current(call), indices, batch_axes, batch_axes)};
}

Items resource_gather_nd(const Invocation& call) {
  return {call.b.gather_nd(current(call), call.tensor(1))};
}

Items assign(const Invocation& call) {
  return store(call, call.tensor(1));
}

template <BinaryKind kKind>
Items assign_combined(const Invocation& call) {
  return store(call, call.b.binary(kKind, current(call), call.tensor(1)));
}

Items assign_slice(const Invocation& call) {
  const OpRow* update = find_op_row("TensorStridedSliceUpdate");
  expect(update != nullptr, "TensorStridedSliceUpdate has a row");
  const Values inputs{current(call), call.tensor(1), call.tensor(2), call.tensor(3),
                      call.tensor(4)};
  return store(call, update->import(call.b, SourceNode(call.node.definition(), inputs)).at(0));
}

Value scatter(Builder& b, Update update, Value base, Value indices, Value values) {
  switch (update) {
    case Update::Replace:
      return b.scatter_nd(Combiner::Replace, base, indices, values);
    case Update::Add:
      return b.scatter_nd(Combiner::Sum, base, indices, values);
    case Update::Sub:
      return b.scatter_nd(Combiner::Sum, base, indices, b.unary(UnaryKind::Neg, values));
    case Update::Mul:
      return b.scatter_nd(Combiner::Product, base, indices, values);
    case Update::Div:
      return b.div(base,
                   scatter(b, Update::Mul, b.full(base.dtype(), base.shape(), 1), indices, values));
    case Update::Min:
      return b.scatter_nd(Combiner::Min, base, indices, values);
    case Update::Max:
      return b.scatter_nd(Combiner::Max, base, indices, values);
  }
  internal_error("unknown update");
}

/// Updates rows, with slices or with one scalar.
template <Update kUpdate>
Items scatter_rows(const Invocation& call) {
  Builder& b = call.b;
  const Value base = current(call);
  const Value indices = call.tensor(1);
  Value values = call.tensor(2);
  if (values.rank() == 0 && base.rank() > 0) {
    Shape shape = indices.shape();
    shape.insert(shape.end(), base.shape().begin() + 1, base.shape().end());
    values = b.broadcast(values, shape);
  }
  return store(call, scatter(b, kUpdate, base, b.expand_dims(indices, -1), values));
}

template <Update kUpdate>
Items scatter_nd(const Invocation& call) {
  Value indices = call.tensor(1);
  indices = indices.rank() == 1 ? call.b.expand_dims(indices, 1) : indices;
  return store(call, scatter(call.b, kUpdate, current(call), indices, call.tensor(2)));
}

}  // namespace

StructureRows variable_nodes() {
  return {
      {"VarHandleOp", declare<VariableHandle::Kind::Resource>},
      {"ReadVariableOp", read_variable},
      {"VariableShape", variable_shape},
      {"VarIsInitializedOp", is_initialized},
      {"ResourceGather", resource_gather},
      {"ResourceGatherNd", resource_gather_nd},
      {"AssignVariableOp", assign},
      {"AssignAddVariableOp", assign_combined<BinaryKind::Add>},
      {"AssignSubVariableOp", assign_combined<BinaryKind::Sub>},
      {"ResourceStridedSliceAssign", assign_slice},
      {"ResourceScatterUpdate", scatter_rows<Update::Replace>},
      {"ResourceScatterAdd", scatter_rows<Update::Add>},
      {"ResourceScatterSub", scatter_rows<Update::Sub>},
      {"ResourceScatterMul", scatter_rows<Update::Mul>},
      {"ResourceScatterDiv", scatter_rows<Update::Div>},
      {"ResourceScatterMin", scatter_rows<Update::Min>},
      {"ResourceScatterMax", scatter_rows<Update::Max>},
      {"ResourceScatterNdUpdate", scatter_nd<Update::Replace>},
      {"ResourceScatterNdAdd", scatter_nd<Update::Add>},
      {"ResourceScatterNdSub", scatter_nd<Update::Sub>},
      {"ResourceScatterNdMin", scatter_nd<Update::Min>},
      {"ResourceScatterNdMax", scatter_nd<Update::Max>},

      {"Variable", declare<VariableHandle::Kind::Reference>},
      {"VariableV2", declare<VariableHandle::Kind::Reference>},
      {"IsVariableInitialized", is_initialized},
      {"Assign", assign},
      {"AssignAdd", assign_combined<BinaryKind::Add>},
      {"AssignSub", assign_combined<BinaryKind::Sub>},
      {"StridedSliceAssign", assign_slice},
      {"ScatterUpdate", scatter_rows<Update::Replace>},
      {"ScatterAdd", scatter_rows<Update::Add>},
      {"ScatterSub", scatter_rows<Update::Sub>},
      {"ScatterMul", scatter_rows<Update::Mul>},
      {"ScatterDiv", scatter_rows<Update::Div>},
      {"ScatterMin", scatter_rows<Update::Min>},
      {"ScatterMax", scatter_rows<Update::Max>},
      {"ScatterNdUpdate", scatter_nd<Update::Replace>},
      {"ScatterNdAdd", scatter_nd<Update::Add>},
      {"ScatterNdSub", scatter_nd<Update::Sub>},
      {"ScatterNdMin", scatter_nd<Update::Min>},
      {"ScatterNdMax", scatter_nd<Update::Max>},
  };
}

}  // namespace kiln::tf

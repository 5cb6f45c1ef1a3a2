#include "compose/text/tables.h"

#include <numeric>

#include "compose/ops/lookup_table.h"
#include "compose/text/calls.h"
#include "support/integers.h"

namespace kiln {
namespace {

/// In the form that routines take.
Value as_keys(Builder& b, const TableType& type, Value keys) {
  const bool suits = type.keys == DType::String ? keys.dtype() == DType::String
                                                : is_integer(type.keys) && is_integer(keys.dtype());
  if (!suits) {
    fail("keys of {} do not suit a table of {}", name_of(keys.dtype()), name_of(type.keys));
  }
  return type.keys == DType::String ? keys : b.cast(keys, DType::Int64);
}

Shape shape_of_values(const TableType& type, const Shape& keys) {
  return joined(keys, to_shape(type.value_shape));
}

Value as_values(Builder& b, const TableType& type, const Shape& keys, Value values) {
  if (values.dtype() != type.values) {
    fail("values of {} do not suit a table of {}", name_of(values.dtype()), name_of(type.values));
  }
  return b.reshape(values, shape_of_values(type, keys));
}

}  // namespace

Value lay_out_table(Builder& b, const TableType& type, Value keys, Value values, bool is_strict) {
  const int64_t count = element_count(type.value_shape);
  if (count > INT32_MAX) {
    fail("a table has values of the shape {}, which are too large", list_string(type.value_shape));
  }
  const Values inputs{as_keys(b, type, keys), as_values(b, type, keys.shape(), values)};
  const std::vector<int64_t> settings{type.keys == DType::String ? 1 : 0,
                                      type.values == DType::String ? 1 : 0,
                                      count * size_of(type.values), is_strict ? 1 : 0};
  const Dim words = b.to_dim(measure(b, Routine::MakeTable, 1, inputs, settings), {.lower = 1});
  return b.call({Routine::MakeTable, settings, {{DType::UInt64, {words}}}}, inputs)[0];
}

Value empty_table(Builder& b, const TableType& type) {
  return lay_out_table(b, type, b.full(type.keys, {0}, 0), b.full(type.values, {0}, 0), false);
}

Value Table::find(Value keys, Value missing) const {
  const bool is_shared =
      missing.rank() <= std::ssize(type_.value_shape) || missing.type().size() == 1;
  const Shape rows = is_shared ? Shape() : keys.shape();
  missing = missing.type().size() == 1 ? b_.reshape(missing, {}) : missing;
  missing = as_values(b_, type_, rows, b_.broadcast(missing, shape_of_values(type_, rows)));
  keys = as_keys(b_, type_, keys);
  if (is_integer(type_.keys) && type_.value_shape.empty() && is_shared && state_ < 0) {
    // Plain ops need no heap, and TFLite has them.
    if (const Values all = layout_.constant() != nullptr ? entries() : Values();
        !all.empty() && all[0].constant() != nullptr && type_.values != DType::String) {
      return look_up(b_, *b_.cast(all[0], DType::Int64).constant(), *all[1].constant(), keys,
                     missing);
    }
  }
  return b_.call({.routine = Routine::FindInTable,
                  .results = {{type_.values, shape_of_values(type_, keys.shape())}},
                  .table = state_},
                 {layout_, keys, missing})[0];
}

Value Table::size() const {
  return b_.reshape(measure(b_, Routine::ExportTable, 1, {layout_}, {}, state_), {});
}

Values Table::entries() const {
  const Shape keys{b_.to_dim(size(), {.lower = 0})};
  const DType stored = type_.keys == DType::String ? DType::String : DType::Int64;
  const Values all =
      b_.call({.routine = Routine::ExportTable,
               .results = {{stored, keys}, {type_.values, shape_of_values(type_, keys)}},
               .table = state_},
              {layout_});
  return {b_.cast(all[0], type_.keys), all[1]};
}

void Table::insert(Value keys, Value values, bool empties_first) const {
  expect(state_ >= 0, "a table that changes has a state");
  b_.call({.routine = Routine::ChangeTable, .settings = {empties_first ? 1 : 0}, .table = state_},
          {layout_, as_keys(b_, type_, keys), as_values(b_, type_, keys.shape(), values)});
}

void Table::remove(Value keys) const {
  expect(state_ >= 0, "a table that changes has a state");
  b_.call({.routine = Routine::ChangeTable, .settings = {0}, .table = state_},
          {layout_, as_keys(b_, type_, keys)});
}

int add_table_state(Builder& b, std::string name) {
  return b.add_state(std::move(name), Array(DType::Int64, {}), StateKind::Table);
}

Value find_positions(Builder& b, const Array& keys, Value x, int64_t missing) {
  Array positions(DType::Int64, {keys.size()});
  std::iota(positions.values<int64_t>().begin(), positions.values<int64_t>().end(), 0);
  const TableType type{keys.dtype(), DType::Int64};
  const Value layout = lay_out_table(b, type, b.constant(keys), b.constant(positions), true);
  return Table(b, type, layout).find(x, b.integer(DType::Int64, missing));
}

}  // namespace kiln

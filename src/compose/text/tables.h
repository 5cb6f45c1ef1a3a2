#pragma once

// Lookup tables whose keys are integers or strings.

#include "graph/builder.h"

namespace kiln {

struct TableType {
  DType keys;
  DType values;
  /// That of one key's values.
  std::vector<int64_t> value_shape;
};

/// Lays out a table, at compile time if its entries are constants. A key that comes again takes its
/// last values, or with `is_strict` fails the run unless they are the same.
Value lay_out_table(Builder& b, const TableType& type, Value keys, Value values, bool is_strict);
Value empty_table(Builder& b, const TableType& type);

class Table {
 public:
  /// `layout` is from `lay_out_table`. For a table that changes it is the first value, and `state`
  /// is from `add_table_state`.
  Table(Builder& b, TableType type, Value layout, int state = -1)
      : b_(b), type_(std::move(type)), layout_(layout), state_(state) {}

  /// `missing` is the values for one key, or for each.
  Value find(Value keys, Value missing) const;
  /// An Int64 scalar.
  Value size() const;
  /// The keys and the values, oldest first.
  Values entries() const;

  // For a table that changes.
  void insert(Value keys, Value values, bool empties_first = false) const;
  void remove(Value keys) const;

 private:
  Builder& b_;
  TableType type_;
  Value layout_;
  int state_;
};

int add_table_state(Builder& b, std::string name);

/// The position of each of `x` in a constant vector of distinct keys, or else `missing`, as Int64.
Value find_positions(Builder& b, const Array& keys, Value x, int64_t missing);

}  // namespace kiln

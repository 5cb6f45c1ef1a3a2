#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace kiln::tf {

/// Joins families of rows into one table, sorted by op.
template <typename Row>
std::vector<Row> sorted_rows(const std::vector<std::vector<Row>>& families) {
  std::vector<Row> rows;
  for (const std::vector<Row>& family : families) {
    rows.insert(rows.end(), family.begin(), family.end());
  }
  std::ranges::sort(rows, {}, &Row::op);
  if (const auto twice = std::ranges::adjacent_find(rows, {}, &Row::op); twice != rows.end()) {
    internal_error(fmt::format("the op {} has two rows", twice->op));
  }
  return rows;
}

/// Null if the table has no row for the op.
template <typename Row>
const Row* find_row(const std::vector<Row>& rows, std::string_view op) {
  const auto found = std::ranges::lower_bound(rows, op, {}, &Row::op);
  return found != rows.end() && found->op == op ? &*found : nullptr;
}

}  // namespace kiln::tf

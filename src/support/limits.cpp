#include "support/limits.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "support/error.h"

namespace kiln {
namespace {

struct Row {
  Limit limit;
  std::string_view name;
  std::string_view unit;
  int64_t highest;
};

/// Leaves room for sums and small multiples of what is within a limit.
constexpr int64_t kHuge = int64_t{1} << 56;

// Calls and messages are followed by recursion, so the stack bounds their depth.
constexpr std::array<Row, 5> kRows = {{
    {&Limits::model_bytes, "model_bytes", "bytes", kHuge},
    {&Limits::tensor_bytes, "tensor_bytes", "bytes", kHuge},
    {&Limits::nodes, "nodes", "nodes", kHuge},
    {&Limits::call_depth, "call_depth", "levels", 512},
    {&Limits::nesting, "nesting", "levels", 1000},
}};

constexpr Limits kDefaults;
thread_local const Limits* current = &kDefaults;

void check_range(const Row& row, int64_t value) {
  if (value < 1 || value > row.highest) {
    fail("the limit {} must be from 1 to {}, not {}", row.name, row.highest, value);
  }
}

}  // namespace

LimitScope::LimitScope(const Limits& limits) : outer_(std::exchange(current, &limits)) {}

LimitScope::~LimitScope() {
  current = outer_;
}

const Limits& current_limits() {
  return *current;
}

void fail_past(Limit limit, std::string_view what) {
  constexpr int64_t kGibibyte = int64_t{1} << 30;
  const Row& row = *std::ranges::find(kRows, limit, &Row::limit);
  const int64_t value = current->*limit;
  const std::string amount = row.unit == "bytes" && value % kGibibyte == 0
                                 ? fmt::format("{} GiB", value / kGibibyte)
                                 : fmt::format("{} {}", value, row.unit);
  fail("{} exceeds the limit of {}\nhint: if that is intended, raise it with --limit {}=N", what,
       amount, row.name);
}

void set_limit(Limits& limits, std::string_view name, int64_t value) {
  const auto* row = std::ranges::find(kRows, name, &Row::name);
  if (row == kRows.end()) {
    std::string names;
    for (const Row& known : kRows) {
      names += fmt::format("{}{}", names.empty() ? "" : ", ", known.name);
    }
    fail("there is no limit named '{}'; expected one of {}", name, names);
  }
  check_range(*row, value);
  limits.*row->limit = value;
}

void check_ranges(const Limits& limits) {
  for (const Row& row : kRows) {
    check_range(row, limits.*row.limit);
  }
}

}  // namespace kiln

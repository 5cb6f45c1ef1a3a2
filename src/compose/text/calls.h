#pragma once

// The forms in which composites call routines.

#include <string_view>

#include "graph/builder.h"

namespace kiln {

Value text_constant(Builder& b, std::string_view text);

/// The same tensor. Throws an Error about `what` unless it holds strings.
Value require_strings(Value x, std::string_view what = "the input");
/// The same as a scalar, of which it must have the size.
Value require_one_string(Builder& b, Value x, std::string_view what);
/// A string that must be known now; see Builder::require_constant.
std::string require_text(Builder& b, Value x, std::string_view what);

/// Calls a routine that gives an element of `dtype` for each of the strings that come first.
Value map_strings(Builder& b, Routine routine, DType dtype, Values inputs,
                  std::vector<int64_t> settings = {});

/// The `count` sizes that a routine finds when it measures, as an Int64 vector.
Value measure(Builder& b, Routine routine, const Dim& count, Values inputs,
              std::vector<int64_t> settings = {}, int table = -1);

/// Rows of values, laid end to end.
struct RaggedRows {
  Value values;
  /// Int64: where each row starts, and then where the last one ends.
  Value splits;
  /// A second value for each, from a routine that makes two.
  Value others;
};

/// Calls a routine that makes a row of values from each element of its first input.
RaggedRows make_rows(Builder& b, Routine routine, const std::vector<DType>& dtypes, Values inputs,
                     std::vector<int64_t> settings = {});

/// The same rows as a sparse matrix: its indices, values and shape.
Values to_sparse(Builder& b, const RaggedRows& rows);

/// The same rows as a matrix, with `fill` behind each. `width` defaults to the longest's.
Value to_padded(Builder& b, const RaggedRows& rows, Value fill, std::optional<Dim> width = {});

}  // namespace kiln

#pragma once

// Ops on strings that several formats have, with TensorFlow's meaning. Those that make rows make
// one for each element, whatever the shape.

#include <string>

#include "compose/text/calls.h"

namespace kiln {

/// At each occurrence of the scalar `separator`, or if that is empty at each run of white space.
RaggedRows split_strings(Builder& b, Value x, Value separator, int64_t most_splits = -1);

/// Joins along the last axis.
Value join_strings(Builder& b, Value x, std::string_view separator);

/// Joins the elements of several tensors, which broadcast.
Value concatenate_strings(Builder& b, Values parts, std::string_view separator);

struct NgramOptions {
  std::vector<int64_t> widths;
  std::string separator = " ";
  std::string left_pad;
  std::string right_pad;
  /// On each side, or -1 for as many as fit.
  int64_t pads = 0;
  bool keeps_short_rows = false;
};

RaggedRows make_ngrams(Builder& b, const RaggedRows& words, const NgramOptions& options);

struct NumberFormat {
  /// For floats, as printf's.
  char conversion = 'f';
  int64_t precision = -1;
  int64_t width = -1;
  /// One of printf's flags, or 0.
  char flag = 0;
};

/// To integers or floats of 32 or 64 bits.
Value parse_numbers(Builder& b, Value x, DType dtype);

/// Of numbers, or of Bool as "true" and "false".
Value format_numbers(Builder& b, Value x, const NumberFormat& format = {});

}  // namespace kiln

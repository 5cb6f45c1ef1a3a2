#pragma once

#include "compose/text/calls.h"

namespace kiln {

/// As TensorFlow's attributes.
struct UnicodeOptions {
  std::string errors = "replace";
  int64_t replacement = 0xfffd;
  bool replaces_controls = false;
};

/// Rows of Int32 code points, and as `others` the Int64 bytes at which they start.
RaggedRows decode_unicode(Builder& b, Value x, const std::string& encoding,
                          const UnicodeOptions& options = {});

/// A string for each row. TensorFlow's encoder takes noncharacters for errors, but its transcoder
/// `keeps_noncharacters`.
Value encode_unicode(Builder& b, const RaggedRows& points, const std::string& encoding,
                     const UnicodeOptions& options = {}, bool keeps_noncharacters = false);

/// The characters of each UTF-8 string.
RaggedRows split_characters(Builder& b, Value x);

/// To capitals or small letters: all of Unicode's in UTF-8, or else only ASCII's.
Value change_case(Builder& b, Value x, bool to_capitals, bool is_unicode);

}  // namespace kiln

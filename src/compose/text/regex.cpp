#include "compose/text/regex.h"

#include <re2/re2.h>

#include "compose/text/calls.h"
#include "compose/text/regex_compiler.h"
#include "support/strings.h"

namespace kiln {
namespace {

Value program_for(Builder& b, const RE2& regex, bool is_whole) {
  try {
    if (!regex.ok()) {
      fail("{}", quoted(regex.error()));
    }
    return b.constant(compile_regex(regex.pattern(), is_whole));
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    fail("cannot compile the pattern {}: {}", quoted(regex.pattern()), error.what());
  }
}

}  // namespace

Value regex_match(Builder& b, Value x, const std::string& pattern) {
  const Value program = program_for(b, RE2(pattern, RE2::Quiet), true);
  return map_strings(b, Routine::RegexMatch, DType::Bool, {x, program, text_constant(b, pattern)});
}

Value regex_replace(Builder& b, Value x, const std::string& pattern, const std::string& rewrite,
                    bool is_global) {
  const RE2 regex(pattern, RE2::Quiet);
  const Value program = program_for(b, regex, false);
  if (RE2::MaxSubmatch(rewrite) > regex.NumberOfCapturingGroups()) {
    return x;  // As in TensorFlow.
  }
  if (std::string reason; !regex.CheckRewriteString(rewrite, &reason)) {
    fail("the replacement {} is not valid: {}", quoted(rewrite), reason);
  }
  return map_strings(b, Routine::RegexReplace, DType::String,
                     {x, program, text_constant(b, pattern), text_constant(b, rewrite)},
                     {is_global ? 1 : 0});
}

}  // namespace kiln

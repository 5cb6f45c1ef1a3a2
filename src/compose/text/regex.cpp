#include "compose/text/regex.h"

#include "compose/text/calls.h"
#include "compose/text/regex_compiler.h"
#include "support/regex/regex.h"
#include "support/strings.h"

namespace kiln {
namespace {

Value program_for(Builder& b, const std::string& pattern, bool is_whole) {
  try {
    const Regex checked(pattern);
    return b.constant(compile_regex(pattern, is_whole));
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    fail("cannot compile the pattern {}: {}", quoted(pattern), error.what());
  }
}

}  // namespace

Value regex_match(Builder& b, Value x, const std::string& pattern) {
  const Value program = program_for(b, pattern, true);
  return map_strings(b, Routine::RegexMatch, DType::Bool, {x, program, text_constant(b, pattern)});
}

Value regex_replace(Builder& b, Value x, const std::string& pattern, const std::string& rewrite,
                    bool is_global) {
  const Value program = program_for(b, pattern, false);
  const Regex regex(pattern);
  if (Regex::highest_group(rewrite) > regex.group_count()) {
    return x;  // As in TensorFlow.
  }
  regex.check_rewrite(rewrite);
  return map_strings(b, Routine::RegexReplace, DType::String,
                     {x, program, text_constant(b, pattern), text_constant(b, rewrite)},
                     {is_global ? 1 : 0});
}

}  // namespace kiln

// Routines on strings. RE2 and FarmHash themselves stand for those that imitate them, and the
// others are the runtime's own.

#include <farmhash.h>

#include <algorithm>
#include <array>
#include <utility>

#include "reference/evaluate.h"
#include "runtime/text/text.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/regex/regex.h"
#include "support/string_element.h"
#include "support/strings.h"

extern "C" {
#define KILN_ROUTINE(enumerator, name, files) int32_t kiln_text_##name(void* job);
#include "runtime/text/routines.inc"
#undef KILN_ROUTINE
}

namespace kiln::reference {
namespace {

static_assert(sizeof(StringElement) == sizeof(kiln_string) &&
              offsetof(StringElement, size) == offsetof(kiln_string, size));
static_assert(static_cast<int>(DType::String) == KILN_OF_STRING);

constexpr std::array kRoutines = {
#define KILN_ROUTINE(enumerator, name, files) kiln_text_##name,
#include "runtime/text/routines.inc"
#undef KILN_ROUTINE
};

/// What a session's slots are to compiled code.
struct Slots {
  static constexpr int64_t kTable = KILN_TEXT_SLOTS;

  static void* reserve(void* owner, int64_t slot, int64_t bytes,
                       int64_t /*keeps_content*/) noexcept {
    auto& slots = *static_cast<Slots*>(owner);
    std::vector<std::byte>& memory = slot == kTable ? *slots.table : slots.memory[slot];
    if (bytes > current_limits().tensor_bytes) {
      slots.refused_bytes = bytes;
      return nullptr;
    }
    try {
      memory.resize(std::max<size_t>({memory.size(), static_cast<size_t>(bytes), 1}));
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
    return memory.data();
  }

  std::vector<std::byte>* table;
  std::array<std::vector<std::byte>, KILN_TEXT_SLOTS> memory;
  int64_t refused_bytes = 0;
};

std::vector<Array> run_routine(const op::RuntimeCall& op, const Call& call) {
  std::vector<Array> results;
  results.reserve(op.results.size());
  for (int i = 0; i < std::ssize(op.results); ++i) {
    results.push_back(call.new_result(i));
  }
  std::vector<kiln_operand> operands;
  for (const auto* arrays : {&call.inputs, &std::as_const(results)}) {
    for (const Array& array : *arrays) {
      operands.push_back({{const_cast<std::byte*>(array.data())}, array.size()});
    }
  }
  Slots slots{call.table};
  int64_t table_bytes = call.table != nullptr ? std::ssize(*call.table) : 0;
  const std::string label = op.origin.empty() ? "" : fmt::format("input '{}', ", op.origin);
  kiln_job job{.inputs = operands.data(),
               .outputs = operands.data() + call.inputs.size(),
               .input_count = std::ssize(call.inputs),
               .output_count = std::ssize(results),
               .settings = op.settings.data(),
               .measures = op.measures ? 1 : 0,
               .table_slot = Slots::kTable,
               .table_bytes = &table_bytes,
               .reserve = Slots::reserve,
               .owner = &slots,
               .label = label.c_str(),
               .first_element = call.symbols.evaluate(op.first_element)};
  job.open = job.next = job.end = job.message;
  kRoutines.at(static_cast<size_t>(op.routine))(&job);
  if (slots.refused_bytes > 0) {
    fail_past(&Limits::tensor_bytes,
              fmt::format("a computed tensor of {} bytes", slots.refused_bytes));
  }
  if (job.status == KILN_ENTRY_OUT_OF_MEMORY) {
    throw std::bad_alloc();
  }
  if (job.status != 0) {
    fail("{}", job.message);
  }
  for (Array& result : results) {
    result = result.dtype() == DType::String ? copy_of(result) : result;
  }
  return results;
}

Array match_all(const Call& call) {
  const Regex pattern(call.inputs[2].string_at(0));
  Array result = call.new_result();
  for (int64_t i = 0; i < result.size(); ++i) {
    result.set_integer(i, pattern.match(call.inputs[0].string_at(i), Regex::Anchor::Both) ? 1 : 0);
  }
  return result;
}

Array replace_all(const Call& call, bool is_global) {
  const Regex pattern(call.inputs[2].string_at(0));
  std::vector<std::string> texts;
  for (const std::string_view text : strings_of(call.inputs[0])) {
    texts.push_back(pattern.replace(std::string(text), call.inputs[3].string_at(0), is_global));
  }
  return string_vector(texts).reshaped(call.result_shape());
}

Array fingerprint_all(const Call& call) {
  Array result = call.new_result();
  for (int64_t i = 0; i < result.size(); ++i) {
    const std::string_view text = call.inputs[0].string_at(i);
    result.values<uint64_t>()[i] = util::Fingerprint64(text.data(), text.size());
  }
  return result;
}

}  // namespace

std::vector<Array> compute(const op::RuntimeCall& op, const Call& call) {
  switch (op.routine) {
    case Routine::RegexMatch:
      return {match_all(call)};
    case Routine::RegexReplace:
      return {replace_all(call, op.settings.at(0) != 0)};
    case Routine::Fingerprint:
      return {fingerprint_all(call)};
    default:
      return run_routine(op, call);
  }
}

}  // namespace kiln::reference

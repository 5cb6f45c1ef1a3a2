#include "loops/facts.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace kiln::loops {
namespace {

using Facts = std::vector<Fact>;
using Ranges = std::vector<std::optional<Range>>;
/// The Assign instructions of each variable.
using Assignments = std::unordered_map<int, std::vector<int>>;

void mark_needed(const Function& function, Assignments& assignments, Facts& facts) {
  std::vector<int> pending;
  const auto need = [&](int id) {
    if (!std::exchange(facts[id].is_needed, true)) {
      pending.push_back(id);
    }
  };
  for (int id = 0; id < function.instructions.size(); ++id) {
    const Opcode opcode = function.instructions[id].opcode;
    if (opcode == Opcode::Store || opcode >= Opcode::Loop) {
      need(id);
    }
  }
  while (!pending.empty()) {
    const int id = pending.back();
    pending.pop_back();
    for (const int operand : function.instructions[id].operands) {
      ++facts[operand].uses;
      need(operand);
    }
    if (function.instructions[id].opcode == Opcode::Variable) {
      std::ranges::for_each(assignments[id], need);
    }
  }
}

/// The part of a type's values that a Range can hold.
Range small_values(DType dtype) {
  const int bits = dtype == DType::Bool ? 1 : std::min(8 * size_of(dtype), 32);
  if (is_signed_integer(dtype)) {
    return {-(int64_t{1} << (bits - 1)), (int64_t{1} << (bits - 1)) - 1};
  }
  return {0, (int64_t{1} << std::min(bits, 31)) - 1};
}

Range hull(Range a, Range b) {
  return {std::min(a.lower, b.lower), std::max(a.upper, b.upper)};
}

Range corners(Range a, Range b, auto combine) {
  const auto [lower, upper] = std::minmax({combine(a.lower, b.lower), combine(a.lower, b.upper),
                                           combine(a.upper, b.lower), combine(a.upper, b.upper)});
  return {lower, upper};
}

/// The range that an instruction would have if nothing wrapped.
std::optional<Range> ideal_range(const Function& function, const Instruction& x,
                                 const Facts& facts) {
  if (x.opcode == Opcode::Constant) {
    return Range{wrapped_value(x), wrapped_value(x)};
  }
  if (x.operands.empty() ||
      !std::ranges::all_of(x.operands, [&](int id) { return facts[id].range.has_value(); })) {
    return std::nullopt;
  }
  const Range a = *facts[x.operands.front()].range;
  const Range b = *facts[x.operands.back()].range;
  switch (x.opcode) {
    case Opcode::Convert:
      return a;
    case Opcode::Bitcast:
      if (function.instructions[x.operands[0]].type.lanes != x.type.lanes) {
        return std::nullopt;
      }
      return x.immediate == 1 ? Range{std::max<int64_t>(a.lower, 0), std::max<int64_t>(a.upper, 0)}
                              : a;
    case Opcode::Add:
      return corners(a, b, [](int64_t p, int64_t q) { return p + q; });
    case Opcode::Sub:
      return corners(a, b, [](int64_t p, int64_t q) { return p - q; });
    case Opcode::Mul:
      return corners(a, b, [](int64_t p, int64_t q) { return p * q; });
    case Opcode::Div:
      if (b.lower <= 0) {
        return std::nullopt;
      }
      return corners(a, b, [](int64_t p, int64_t q) { return p / q; });
    case Opcode::Min:
      return corners(a, b, [](int64_t p, int64_t q) { return std::min(p, q); });
    case Opcode::Max:
      return corners(a, b, [](int64_t p, int64_t q) { return std::max(p, q); });
    case Opcode::Select:
      return hull(*facts[x.operands[1]].range, b);
    case Opcode::Loop:
      // The counter must also hold the value that ends the loop.
      if (b.upper + x.immediate > INT32_MAX) {
        return std::nullopt;
      }
      return Range{a.lower, std::max(a.lower, b.upper - 1)};
    default:
      return std::nullopt;
  }
}

/// The parameters have their ranges already. Operands come before their users.
void find_ranges(const Function& function, Assignments& assignments, Facts& facts) {
  for (int id = 0; id < function.instructions.size(); ++id) {
    const Instruction& x = function.instructions[id];
    const DType dtype = x.type.dtype;
    if (is_float(dtype) || x.type.is_pointer || x.opcode == Opcode::Parameter) {
      continue;
    }
    std::optional<Range> range = ideal_range(function, x, facts);
    if (x.opcode == Opcode::Read && assignments[x.operands[0]].size() == 1) {
      const auto& assigned =
          facts[function.instructions[assignments[x.operands[0]][0]].operands[1]];
      range = assigned.range ? std::optional(hull(*assigned.range, {0, 0})) : std::nullopt;
    }
    const Range all = small_values(dtype);
    facts[id].is_exact = range && range->lower >= all.lower && range->upper <= all.upper;
    if (facts[id].is_exact) {
      facts[id].range = range;
    } else if (size_of(dtype) < 4 || dtype == DType::Int32) {
      facts[id].range = all;
    }
  }
}

/// Those of the parameters of a function, in one call of it.
Ranges ranges_passed(const Instruction& call, const Facts& facts) {
  Ranges ranges;
  for (const int operand : call.operands) {
    ranges.push_back(facts[operand].range);
  }
  if (call.opcode == Opcode::Parallel) {
    ranges[0] = ranges[1] = ranges[1] ? std::optional(hull(*ranges[1], {0, 0})) : std::nullopt;
    ranges.emplace(ranges.begin() + 2);
  }
  return ranges;
}

}  // namespace

int64_t wrapped_value(const Instruction& constant) {
  const DType dtype = constant.type.dtype;
  const int spare = dtype == DType::Bool ? 63 : 64 - (8 * size_of(dtype));
  const uint64_t top = static_cast<uint64_t>(constant.immediate) << spare;
  return is_signed_integer(dtype) ? static_cast<int64_t>(top) >> spare
                                  : static_cast<int64_t>(top >> spare);
}

ModuleFacts find_facts(const Module& module) {
  ModuleFacts all(module.functions.size());
  // What each function is called with. Callers come after the functions that they call.
  std::vector<Ranges> arguments(module.functions.size());
  for (size_t number = module.functions.size(); number-- > 0;) {
    const Function& function = module.functions[number];
    Facts& facts = all[number];
    facts.resize(function.instructions.size());
    Assignments assignments;
    for (int id = 0; id < function.instructions.size(); ++id) {
      if (function.instructions[id].opcode == Opcode::Assign) {
        assignments[function.instructions[id].operands[0]].push_back(id);
      }
    }
    mark_needed(function, assignments, facts);
    for (size_t i = 0; i < arguments[number].size(); ++i) {
      facts[function.parameters[i]].range = arguments[number][i];
    }
    find_ranges(function, assignments, facts);

    for (const Instruction& call : function.instructions) {
      if (call.opcode != Opcode::Call && call.opcode != Opcode::Parallel) {
        continue;
      }
      Ranges& known = arguments[call.immediate];
      const Ranges passed = ranges_passed(call, facts);
      for (size_t i = 0; i < passed.size(); ++i) {
        const std::optional<Range>& given = passed[i];
        if (i == known.size()) {
          known.push_back(given);
        }
        known[i] = given && known[i] ? std::optional(hull(*given, *known[i])) : std::nullopt;
      }
    }
  }
  return all;
}

}  // namespace kiln::loops

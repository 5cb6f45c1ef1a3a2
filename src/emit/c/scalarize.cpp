#include "emit/c/scalarize.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "loops/builder.h"
#include "support/error.h"

namespace kiln::emit {
namespace {

using loops::Expr;
using loops::Exprs;
using loops::Instruction;
using loops::Opcode;

loops::Type element_of(loops::Type type) {
  return {type.dtype, 1, type.is_pointer};
}

DType unsigned_of(DType dtype) {
  const int steps = std::countr_zero(static_cast<unsigned>(size_of(dtype)));
  return static_cast<DType>(static_cast<int>(DType::UInt8) + steps);
}

/// Between scalars of one size. Among integers that is a conversion.
Expr reinterpret(Expr x, DType dtype) {
  if (is_float(x.dtype()) || is_float(dtype)) {
    return bitcast(x, dtype);
  }
  return convert(x, dtype);
}

/// The lanes of a little-endian vector as lanes of another size.
Exprs regroup(const Exprs& lanes, DType dtype) {
  const DType source = lanes[0].dtype();
  const int from = size_of(source);
  const int to = size_of(dtype);
  Exprs result;
  for (size_t i = 0; i < lanes.size(); i += std::max(to / from, 1)) {
    if (from >= to && i > 0 && lanes[i].id == lanes[0].id) {
      for (int piece = 0; piece < from / to; ++piece) {
        result.push_back(result[piece]);
      }
    } else if (from == to) {
      result.push_back(reinterpret(lanes[i], dtype));
    } else if (from > to) {
      const Expr bits = is_float(source) ? bitcast(lanes[i], unsigned_of(source)) : lanes[i];
      for (int byte = 0; byte < from; byte += to) {
        const Expr piece = byte == 0 ? bits : bits >> (8 * byte);
        result.push_back(
            reinterpret(convert(piece, is_float(dtype) ? unsigned_of(dtype) : dtype), dtype));
      }
    } else {
      Expr bits;
      for (int byte = 0; byte < to; byte += from) {
        const Expr piece =
            convert(reinterpret(lanes[i + (byte / from)], unsigned_of(source)), unsigned_of(dtype));
        bits = byte == 0 ? piece : bits | (piece << (8 * byte));
      }
      result.push_back(reinterpret(bits, dtype));
    }
  }
  return result;
}

Exprs dot(Exprs sums, const Exprs& a, const Exprs& b) {
  const size_t group = a.size() / sums.size();
  std::unordered_map<int, Expr> widened;
  const auto widen = [&](Expr x) {
    const auto [entry, is_new] = widened.try_emplace(x.id);
    return is_new ? entry->second = convert(x, DType::Int32) : entry->second;
  };
  for (size_t i = 0; i < a.size(); ++i) {
    const Expr left = widen(a[i]);
    sums[i / group] = sums[i / group] + (left * widen(b[i]));
  }
  return sums;
}

/// In two factors, since one float cannot hold every power.
Expr scale(Expr x, Expr n) {
  const auto power = [](Expr exponent) { return bitcast((exponent + 127) << 23, DType::Float32); };
  const Expr exponent = convert(n, DType::Int32);
  const Expr half = exponent >> 1;
  const Expr partly = x * power(half);
  return partly * power(exponent - half);
}

class Scalarizer {
 public:
  Scalarizer(const loops::Function& source, loops::Function& result)
      : source_(source), b_(result), lanes_(source.instructions.size()) {}

  void run() {
    for (const int parameter : source_.parameters) {
      lanes_[parameter] = {b_.parameter(source_.instructions[parameter].type)};
    }
    for (int id = 0; id < source_.instructions.size(); ++id) {
      declare(id, source_.instructions[id]);
    }
    copy_block(source_.body);
  }

 private:
  void declare(int id, const Instruction& instruction) {
    const loops::Type type = element_of(instruction.type);
    const int64_t bits = instruction.immediate;
    if (instruction.opcode == Opcode::Constant) {
      lanes_[id].assign(instruction.type.lanes, is_float(type.dtype)
                                                    ? b_.make(type, std::bit_cast<double>(bits))
                                                    : b_.make(type, bits));
    } else if (instruction.opcode == Opcode::Stack || instruction.opcode == Opcode::Data) {
      lanes_[id] = {instruction.opcode == Opcode::Stack ? b_.stack(bits) : b_.data()};
    }
    for (int lane = 0; lane < instruction.type.lanes; ++lane) {
      if (instruction.opcode == Opcode::LaneIndex) {
        lanes_[id].push_back(b_.make(type, lane));
      } else if (instruction.opcode == Opcode::Variable) {
        variables_[id].push_back(b_.variable(type));
      }
    }
  }

  void copy_block(const loops::Block& block) {
    for (const int id : block) {
      const Instruction& instruction = source_.instructions[id];
      if (instruction.blocks.empty()) {
        lanes_[id] = copy(instruction);
      } else {
        copy_structure(id, instruction);
      }
    }
  }

  const Exprs& in(const Instruction& instruction, size_t operand) const {
    return lanes_[instruction.operands.at(operand)];
  }

  void copy_structure(int id, const Instruction& owner) {
    const auto first = [&] { copy_block(owner.blocks[0]); };
    const auto second = [&] { copy_block(owner.blocks[1]); };
    if (owner.opcode == Opcode::Loop) {
      b_.loop(in(owner, 0)[0], in(owner, 1)[0], owner.immediate, [&](Expr counter) {
        lanes_[id] = {counter};
        first();
      });
    } else if (owner.opcode == Opcode::If) {
      b_.branch(in(owner, 0)[0], first, second);
    } else {
      const auto test = [&] {
        first();
        return in(owner, 0)[0];
      };
      b_.loop_while(test, second);
    }
  }

  Exprs copy(const Instruction& x) {
    Exprs result;
    switch (x.opcode) {
      case Opcode::Read:
        for (const loops::Variable& variable : variables_.at(x.operands[0])) {
          result.push_back(variable.get());
        }
        return result;
      case Opcode::Assign:
        for (size_t lane = 0; lane < in(x, 1).size(); ++lane) {
          variables_.at(x.operands[0])[lane].set(in(x, 1)[lane]);
        }
        return result;
      case Opcode::Bitcast:
        return regroup(in(x, 0), x.type.dtype);
      case Opcode::Splat:
        result.assign(x.type.lanes, in(x, 0)[0]);
        return result;
      case Opcode::Extract:
      case Opcode::Part:
        return {in(x, 0).begin() + x.immediate, in(x, 0).begin() + x.immediate + x.type.lanes};
      case Opcode::Insert:
        result = in(x, 0);
        result[x.immediate] = in(x, 1)[0];
        return result;
      case Opcode::Join:
      case Opcode::Pin:
        for (const int operand : x.operands) {
          result.insert(result.end(), lanes_[operand].begin(), lanes_[operand].end());
        }
        return result;
      case Opcode::AddPairs:
        for (size_t lane = 0; lane < in(x, 0).size(); lane += 2) {
          result.push_back(in(x, 0)[lane] + in(x, 0)[lane + 1]);
        }
        return result;
      case Opcode::Dot:
        return dot(in(x, 0), in(x, 1), in(x, 2));
      case Opcode::Load:
        return load(x);
      case Opcode::Store:
        for (int lane = 0; lane < in(x, 1).size(); ++lane) {
          const Expr value = in(x, 1)[lane];
          b_.when(is_active(x, 2, lane),
                  [&] { b_.store(offset(in(x, 0)[0], lane * size_of(value.dtype())), value); });
        }
        return result;
      case Opcode::Prefetch:
        return result;
      default:
        return lane_by_lane(x);
    }
  }

  /// Whether an access touches `lane`, given the operand that would hold its count.
  Expr is_active(const Instruction& access, size_t count, int lane) {
    return count < access.operands.size() ? in(access, count)[0] > lane : b_.make({DType::Bool}, 1);
  }

  Exprs load(const Instruction& x) {
    const loops::Type type = element_of(x.type);
    Exprs result;
    for (int lane = 0; lane < x.type.lanes; ++lane) {
      const auto read = [&] {
        return b_.load(type, offset(in(x, 0)[0], lane * size_of(type.dtype)));
      };
      const Expr active = is_active(x, 1, lane);
      if (const std::optional<int64_t> known = active.constant()) {
        result.push_back(*known != 0 ? read() : b_.make(type, 0));
        continue;
      }
      const loops::Variable value = b_.variable(b_.make(type, 0));
      b_.when(active, [&] { value.set(read()); });
      result.push_back(value.get());
    }
    return result;
  }

  Exprs lane_by_lane(const Instruction& x) {
    Exprs result;
    Exprs previous;
    for (int lane = 0; lane < x.type.lanes; ++lane) {
      Exprs operands;
      for (const int operand : x.operands) {
        operands.push_back(lanes_[operand].at(lanes_[operand].size() == 1 ? 0 : lane));
      }
      const bool repeats =
          lane > 0 && std::ranges::equal(operands, previous, {}, &Expr::id, &Expr::id);
      result.push_back(repeats ? result.back() : one_lane(x, operands));
      previous = std::move(operands);
    }
    return result;
  }

  Expr one_lane(const Instruction& x, const Exprs& operands) {
    const loops::Type type = element_of(x.type);
    switch (x.opcode) {
      case Opcode::Scale:
        return scale(operands[0], operands[1]);
      case Opcode::Lookup:
        return b_.load(
            type, offset(operands[0], convert(operands[1], DType::Int64) * size_of(type.dtype)));
      case Opcode::External:
        return b_.external(x.symbol, type, operands);
      default:
        return b_.append(x.opcode, type, operands, x.immediate);
    }
  }

  const loops::Function& source_;
  loops::Builder b_;
  /// By instruction of the source.
  std::vector<Exprs> lanes_;
  std::unordered_map<int, std::vector<loops::Variable>> variables_;
};

}  // namespace

loops::Function scalarize(const loops::Function& function) {
  loops::Function result{function.name};
  Scalarizer(function, result).run();
  return result;
}

}  // namespace kiln::emit

#pragma once

#include <span>
#include <string_view>

#include "kiln/dtype.h"
#include "target/platform.h"

namespace kiln {

/// An instruction that multiplies and adds, as the inner loop of every product uses it:
///
///     for each lane, for each k below depth:  sums[lane] += left[k] * right[lane][k]
///
/// So the weights, which are on the right, are packed as [steps][column][depth]. An instruction
/// on tiles does `tile` such steps, for each of `tile` rows. One on blocks does a step for two rows
/// and two columns, so two of them do a vector of columns for both rows.
struct Multiply {
  /// How LLVM is asked for it.
  enum class Form : uint8_t {
    /// By plain multiplications and additions.
    Arithmetic,
    /// intrinsic(sums, left, right)
    Accumulating,
    /// The same, with all three in the type of the sums.
    AccumulatingLanes,
    /// sums + intrinsic(left, right)
    Products,
    /// The mnemonic, on tile registers.
    Tiles,
    /// intrinsic(sums, left, right), as the BlockDot of loops/ir.h.
    Blocks,
    /// A dot for each column, whose sum lies in a general register.
    Columns,
  };

  struct Types {
    DType left = DType::Float32;
    DType right = DType::Float32;
    DType sums = DType::Float32;
  };

  struct Cost {
    /// From one to the next, where they are independent and where they add to the same sums.
    double cycles = 0.5;
    double latency = 4;
    /// Those that it needs beside its operands.
    int registers = 0;
  };

  /// As a profile shows it.
  std::string_view name;
  Architecture architecture = Architecture::Portable;
  /// What a target needs, if anything, and the name of a target that chooses this row.
  std::string_view feature;
  std::string_view example;
  Types types;
  int lanes = 1;
  int depth = 1;
  /// As a disassembler shows it.
  std::string_view mnemonic;
  Form form = Form::Arithmetic;
  std::string_view intrinsic;
  Cost cost;
  int tile = 1;

  /// Whether its sums have 16 bits. Those hold 16 products of a byte and a weight of 4 bits.
  bool has_short_sums() const { return depth > 1 && types.sums == DType::Int16; }

  /// Whether its products are wider than its operands, and each has a lane of its own.
  bool widens() const { return depth == 1 && types.sums != types.right; }
  /// The rows that one instruction on vectors serves.
  int rows() const { return form == Form::Blocks ? 2 : 1; }

  /// What one step reads of a row on the left, and of the weights.
  int left_bytes() const { return depth * size_of(types.left); }
  int right_bytes() const { return lanes * depth * size_of(types.right); }
  int sum_bytes() const { return lanes * size_of(types.sums); }
};

/// Those of every architecture. Where a target has several for one type, the first is the best.
std::span<const Multiply> multiply_instructions();

}  // namespace kiln

#pragma once

#include "kernels/frame.h"

namespace kiln::kernels {

/// The product of one or two tiles of rows and a panel of one or two tiles of columns. All
/// distances are in bytes.
struct TileUnitProduct {
  int row_tiles = 1;
  int column_tiles = 1;
  /// The tiles along the depth.
  int64_t steps = 1;
  /// With two, each operand is the sum of a high and a low part. The low ones are not multiplied.
  int parts = 1;

  /// [row][part][step][one row of a tile]
  Expr a;
  int64_t a_stride = 0;
  /// [step][part][row of a tile][column tile][one row of a tile]
  Expr b;
  /// Takes [row][column].
  Expr sums;
  int64_t sums_stride = 0;
};

/// The tile registers of the running thread. In a software model they are memory, and each
/// instruction is a loop.
class TileUnit {
 public:
  /// Takes the registers, which `release` must give back before the kernel ends.
  TileUnit(Frame& frame, const Multiply& multiply);
  void release() const;

  void multiply(const TileUnitProduct& product) const;

 private:
  void zero(int tile) const;
  void load(int tile, Expr from, int64_t stride) const;
  void store(int tile, Expr to, int64_t stride) const;
  void accumulate(int sums, int left, int right) const;
  Expr modelled_row(int tile, Expr row) const;

  loops::Builder& b_;
  Multiply multiply_;
  /// One row of a tile.
  loops::Type row_;
  int64_t row_bytes_;
  /// The registers of a software model.
  Expr memory_;
};

}  // namespace kiln::kernels

#include "kernels/tiles/tile_unit.h"

#include "kernels/tiles/multiply_tile.h"

namespace kiln::kernels {
namespace {

using loops::Opcode;

// Four registers have sums, and two each operand.
constexpr int kLeft = 4;
constexpr int kRight = 6;
constexpr int kRegisters = 8;

}  // namespace

TileUnit::TileUnit(Frame& frame, const Multiply& multiply)
    : b_(frame.b),
      multiply_(multiply),
      row_{multiply.types.sums, multiply.lanes},
      row_bytes_(multiply.sum_bytes()) {
  if (frame.target.is_modelled()) {
    memory_ = b_.stack(kRegisters * row_bytes_ * multiply.tile);
  } else {
    b_.append(Opcode::TilesBegin, {}, {});
  }
}

void TileUnit::release() const {
  if (!memory_) {
    b_.append(Opcode::TilesEnd, {}, {});
  }
}

void TileUnit::multiply(const TileUnitProduct& product) const {
  const auto for_each_sum = [&](FunctionRef<void(int, int, int)> body) {
    for (int row = 0; row < product.row_tiles; ++row) {
      for (int column = 0; column < product.column_tiles; ++column) {
        body((2 * row) + column, row, column);
      }
    }
  };
  for_each_sum([&](int tile, int, int) { zero(tile); });
  const int64_t b_stride = product.column_tiles * row_bytes_;
  b_.loop(product.steps, [&](Expr step) {
    // Each tile is loaded just before its first use, and stays while the other operand changes.
    const auto add = [&](std::optional<int> a_part, std::optional<int> b_part) {
      for_each_sum([&](int tile, int row, int column) {
        if (a_part && column == 0) {
          const Expr rows = offset(product.a, product.a_stride * row * multiply_.tile);
          load(kLeft + row, offset(rows, (step + (*a_part * product.steps)) * row_bytes_),
               product.a_stride);
        }
        if (b_part && row == 0) {
          const Expr distance = ((step * product.parts) + *b_part) * (multiply_.tile * b_stride);
          load(kRight + column, offset(product.b, distance + (column * row_bytes_)), b_stride);
        }
        accumulate(tile, kLeft + row, kRight + column);
      });
    };
    add(product.parts - 1, 0);
    if (product.parts == 2) {
      add(0, std::nullopt);
      add(std::nullopt, 1);
    }
  });
  for_each_sum([&](int tile, int row, int column) {
    const int64_t distance = (product.sums_stride * row * multiply_.tile) + (column * row_bytes_);
    store(tile, offset(product.sums, distance), product.sums_stride);
  });
}

Expr TileUnit::modelled_row(int tile, Expr row) const {
  return offset(memory_, (row + (tile * multiply_.tile)) * row_bytes_);
}

void TileUnit::zero(int tile) const {
  if (!memory_) {
    b_.append(Opcode::TileZero, {}, {}, tile);
    return;
  }
  b_.loop(multiply_.tile, [&](Expr row) { b_.store(modelled_row(tile, row), b_.make(row_, 0)); });
}

void TileUnit::load(int tile, Expr from, int64_t stride) const {
  if (!memory_) {
    b_.append(Opcode::TileLoad, {}, {from, b_.index(stride)}, tile);
    return;
  }
  b_.loop(multiply_.tile, [&](Expr row) {
    const Expr value = b_.load(row_, offset(from, row * stride));
    b_.store(modelled_row(tile, row), value);
  });
}

void TileUnit::store(int tile, Expr to, int64_t stride) const {
  if (!memory_) {
    b_.append(Opcode::TileStore, {}, {to, b_.index(stride)}, tile);
    return;
  }
  b_.loop(multiply_.tile, [&](Expr row) {
    const Expr value = b_.load(row_, modelled_row(tile, row));
    b_.store(offset(to, row * stride), value);
  });
}

void TileUnit::accumulate(int sums, int left, int right) const {
  const DType weights = storage_type(multiply_.types.right);
  if (!memory_) {
    b_.append(Opcode::TileMultiply, {weights}, {b_.index(left), b_.index(right)}, sums);
    return;
  }
  b_.loop(multiply_.tile, [&](Expr row) {
    const loops::Variable total = b_.variable(b_.make(row_, 0));
    b_.loop(multiply_.tile, [&](Expr step) {
      const Expr dot =
          b_.load({row_.dtype}, offset(modelled_row(left, row), step * multiply_.left_bytes()));
      const Expr columns = bitcast(b_.load(row_, modelled_row(right, step)), weights);
      const Expr repeated = splat(dot, row_.lanes);
      total.set(multiply_once(multiply_, total.get(), repeated, columns));
    });
    const Expr place = modelled_row(sums, row);
    const Expr before = b_.load(row_, place);
    b_.store(place, before + total.get());
  });
}

}  // namespace kiln::kernels

#include "plan/tile/register_tile.h"

#include <algorithm>
#include <array>
#include <limits>

#include "support/integers.h"

namespace kiln::plan {
namespace {

// The core that is modelled.
constexpr double kLevel2BytesPerCycle = 24;
constexpr double kColdBytesPerCycle = 4;
constexpr double kCyclesPerTile = 20;
constexpr int kMostVectors = 8;
/// A line of open length needs code for each smaller tile too.
constexpr int kMostOpenRows = 6;

double tile_cycles(const Product& product, const Multiply& multiply, const Target& target,
                   int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0) {
    return 0;
  }
  rows = round_up(rows, multiply.rows());
  const auto sums = static_cast<double>(rows * vectors);
  const auto bytes = static_cast<double>(vectors * multiply.right_bytes());
  auto loads = static_cast<double>(rows + vectors + (product.is_indexed ? 2 : 0));
  if (target.has_lane_operands && !product.is_indexed) {
    // A row is loaded a register at a time, and for blocks it is then shuffled.
    const int64_t weight_loads = ceil_div(vectors * multiply.right_bytes(), target.vector_bytes);
    const double row_loads = 1.0 * multiply.left_bytes() * multiply.rows() / target.vector_bytes;
    loads = weight_loads + (rows * row_loads);
  }
  if (multiply.form == Multiply::Form::Columns) {
    loads = static_cast<double>(rows + (vectors * multiply.lanes));
  }
  const bool is_panel_near =
      product.lines * product.line > rows && bytes * product.steps <= 0.6 * target.level1_bytes;
  const double fetch = is_panel_near ? 0 : bytes / kLevel2BytesPerCycle;
  // Loads hide behind multiplies, but never completely.
  const double loading = loads / target.loads_per_cycle;
  const double step =
      std::max({sums * multiply.cost.cycles, loading, multiply.cost.latency, fetch}) +
      (0.12 * ((2 * loading) + fetch + 2));
  // Bytes that fill only part of a register take more instructions to narrow and to store.
  constexpr std::array kCyclesForRest{0, 2, 1, 3};
  const bool is_narrowed = target.has_lane_operands && !is_float(multiply.types.sums);
  const double per_row = product.cycles_per_row + (is_narrowed ? kCyclesForRest[vectors % 4] : 0);
  return (step * product.steps) + kCyclesPerTile + (sums * (product.is_paired ? 1.25 : 1)) +
         (per_row * rows);
}

double product_cycles(const Product& product, const Multiply& multiply, const Target& target,
                      int rows, int vectors) {
  const auto line_cycles = [&](int64_t width) {
    // An open line is taken to end in half a tile.
    const int64_t left_over = product.open_unit % rows != 0 ? rows / 2 : product.line % rows;
    const double tail = tile_cycles(product, multiply, target, left_over, width);
    const int64_t whole_tiles = product.line / rows;
    return (tile_cycles(product, multiply, target, rows, width) * whole_tiles) + tail;
  };
  const int64_t whole_panels = product.column_vectors / vectors;
  return product.lines *
         ((line_cycles(vectors) * whole_panels) + line_cycles(product.column_vectors % vectors));
}

bool fits_registers(int rows, int vectors, const Multiply& multiply, const Target& target) {
  if (multiply.form == Multiply::Form::Columns) {
    // The other general registers hold operands, addresses and a counter. A core without dots can
    // multiply in only eight, which leaves none to keep weights for a second row.
    constexpr int kMostSums = 4;
    return rows * vectors * multiply.lanes <= kMostSums && (rows == 1 || multiply.depth > 1);
  }
  if (rows == 1) {
    return vectors + 2 <= target.vector_registers;
  }
  if (target.is_cramped()) {
    // The sums, a register for each row, and four for weights. LLVM spills around weights that
    // fill half of one.
    const bool has_half = multiply.widens() && vectors % 2 == 1 && vectors > 1 && rows > 2;
    return rows <= 4 && !has_half && (rows * (vectors + 1)) + 4 <= target.vector_registers;
  }
  if (target.has_lane_operands) {
    // The sums, a register for each row, and a pair of weights. Cores that run in order need the
    // next pair on its way, and LLVM then needs two to spare. Few of those cores multiply blocks.
    const int weights = multiply.rows() > 1 ? 2 : 6;
    return (round_up(rows, multiply.rows()) * (vectors + 1)) + weights <= target.vector_registers;
  }
  if (target.loads_first) {
    // The sums, both operands, and a product.
    return (rows * vectors) + rows + vectors + 1 <= target.vector_registers;
  }
  // The sums, a row of weights, and one element of the other operand.
  return ((rows + 1) * vectors) + 1 <= target.vector_registers;
}

}  // namespace

RegisterTile choose_register_tile(const Product& product, const Multiply& multiply,
                                  const Options& options) {
  const Target& target = options.target;
  const Choices& forced = options.choices;
  RegisterTile best{1, 1, std::numeric_limits<double>::infinity()};
  const int64_t most_vectors = std::clamp<int64_t>(product.column_vectors, 1, kMostVectors);
  const int64_t most_rows = std::clamp<int64_t>(product.line, 1, product.most_rows);
  for (int vectors = 1; vectors <= most_vectors; ++vectors) {
    const int wanted = forced.vectors.value_or(0);
    const int width = product.is_paired && wanted > 0
                          ? static_cast<int>(std::min<int64_t>(2 * wanted, product.column_vectors))
                          : forced.vectors.value_or(vectors);
    if (product.is_paired && width % 2 == 1 && width < product.column_vectors) {
      continue;
    }
    for (int rows = 1; rows <= most_rows; ++rows) {
      if (!fits_registers(rows, rows > 1 ? width : vectors, multiply, target)) {
        break;
      }
      if (product.open_unit % rows != 0 && rows > kMostOpenRows) {
        continue;
      }
      RegisterTile tile{forced.rows.value_or(rows), width};
      tile.cycles = product_cycles(product, multiply, target, tile.rows, tile.vectors);
      // A forced tile may not fit.
      const bool spills =
          target.is_cramped() && !fits_registers(tile.rows, width, multiply, target);
      tile.cycles *= spills ? 2 : 1;
      best = tile.cycles < best.cycles ? tile : best;
    }
  }
  return best;
}

double with_cold_weights(double multiplying, double weight_bytes) {
  // Multiplying and fetching overlap, but not completely.
  const double fetching = weight_bytes / kColdBytesPerCycle;
  return std::max(multiplying, fetching) + (0.3 * std::min(multiplying, fetching));
}

}  // namespace kiln::plan

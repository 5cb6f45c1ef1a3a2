// Products with weights of 2 and 4 bits, which are widened in registers:
//
//     for each block of row tiles and group of columns   (a task)
//       for each row tile of the block
//         for each block of the depth
//           for each word: take its weights out, and multiply them by the rows
//           totals += sums * scales
//         apply the epilogue and store

#include <algorithm>
#include <bit>
#include <numeric>

#include "graph/narrow_weights.h"
#include "kernels/formula.h"
#include "kernels/generators.h"
#include "kernels/tiles/multiply_tile.h"
#include "loops/math.h"
#include "support/integers.h"

namespace kiln::kernels {
namespace {

/// The weights that are multiplied in one stretch of code, which short sums have room for.
constexpr int64_t kLongestStretch = 32;

/// By row and vector.
using Tile = std::vector<Exprs>;

class NarrowProduct {
 public:
  NarrowProduct(Frame& frame, const plan::Kernel& kernel)
      : frame_(frame),
        b_(frame.b),
        op_(*kernel.anchor->as<op::NarrowMatMul>()),
        shape_(kernel.outputs[0].shape),
        tiling_(kernel.tiling),
        multiply_(tiling_.multiply),
        lanes_(frame.lanes_of(DType::Int32)),
        sums_type_{is_float(multiply_.types.sums) ? DType::Float32 : DType::Int32, lanes_},
        left_(frame.bind(kernel.inputs[0])),
        sink_(frame, kernel) {
    for (const plan::View& view : std::span(kernel.inputs).subspan(1)) {
      weights_.push_back(frame.bind(view));
    }
    blocks_ = has_scales() ? kernel.inputs[2].shape[1].value() : 1;
    block_ = kernel.inputs[0].shape.back().value() / blocks_;
    stretch_ = multiply_.depth > 1 ? std::gcd(block_, kLongestStretch) : per_word();
    if (has_scales()) {
      totals_ = frame.scratch(int64_t{tiling_.rows} * tiling_.vectors * frame.target.vector_bytes);
    }
  }

  void generate() {
    const int64_t width = int64_t{tiling_.vectors} * lanes_;
    const int64_t height = tiling_.block * tiling_.rows;
    Shape tasks(shape_.begin(), shape_.end() - 1);
    const Expr rows = frame_.dim(tasks.back());
    const bool is_one_block = provably_at_most(tasks.back(), height);
    tasks.back() = ceil_div(tasks.back(), height);
    tasks.emplace_back(ceil_div(op_.columns, width));
    frame_.for_each_task(tasks, [&](const Exprs& task) {
      batch_.assign(task.begin(), task.end() - 2);
      column_ = task.back() * width;
      const Expr first = task.end()[-2] * height;
      const auto multiply_rows = [&](int64_t columns) {
        columns_ = columns;
        block(is_one_block ? b_.index(0) : first,
              is_one_block ? rows : minimum(rows - first, height));
      };
      const int64_t rest = op_.columns % width;
      b_.branch(
          rest == 0 ? b_.boolean(true) : column_ < op_.columns - rest,
          [&] { multiply_rows(width); }, [&] { multiply_rows(rest); });
    });
  }

 private:
  bool has_scales() const { return weights_.size() > 1; }
  int per_word() const { return 32 / op_.bits; }
  int64_t vectors() const { return ceil_div(columns_, lanes_); }
  /// By how many bits the weights come out of their words too large.
  int excess_bits() const { return multiply_.depth == 4 ? 8 - op_.bits : 0; }

  void block(Expr first, Expr count) {
    const Expr whole = quotient(count, tiling_.rows) * tiling_.rows;
    b_.loop(0, whole, tiling_.rows, [&](Expr row) { tile(first + row, tiling_.rows); });
    const Dim rest = floor_mod(shape_.end()[-2], tiling_.rows);
    if (rest.is_constant()) {
      b_.when(rest == 0 ? b_.boolean(false) : whole < count,
              [&] { tile(first + whole, static_cast<int>(rest.value())); });
      return;
    }
    // The rows that are left over go in powers of two.
    const Expr left = count - whole;
    for (int rows = static_cast<int>(std::bit_floor(tiling_.rows - 1U)); rows > 0; rows /= 2) {
      b_.when(not_equal(left & rows, 0), [&] { tile(first + whole + (left & (-2 * rows)), rows); });
    }
  }

  /// One of the weights' tensors, from the columns of a vector on.
  Tensor columns_of(const Tensor& panels, int64_t vector) const {
    const Expr column = column_ + (vector * lanes_);
    return panels.from({quotient(column, kNarrowPanel), b_.index(0), column & (kNarrowPanel - 1)});
  }

  Expr load(size_t tensor, int64_t vector, Expr row) const {
    return columns_of(weights_[tensor], vector).load({b_.index(0), row}, {lanes_});
  }

  void fetch_for_next_task(size_t tensor, int64_t vector, Expr row) const {
    const int64_t panels = ceil_div(int64_t{tiling_.vectors} * lanes_, kNarrowPanel);
    if (vector * lanes_ % kNarrowPanel == 0) {
      b_.prefetch(columns_of(weights_[tensor], vector).from({b_.index(panels), row}).base, 2);
    }
  }

  Expr load_scales(int64_t vector, Expr block) const {
    const Expr stored = load(1, vector, block);
    return weights_[1].dtype == DType::Float32 ? stored : from_float16(stored);
  }

  /// The operand for the step that starts at a word's weight number `position`.
  Expr unpack(Expr word, int position) const {
    const int shift = narrow_shift(op_.bits, position);
    if (multiply_.depth == 1) {
      const Expr raised = bitcast(word << (32 - op_.bits - shift), DType::Int32);
      return convert(raised >> (32 - op_.bits), DType::Float32);
    }
    const uint32_t low_bits = ((1U << op_.bits) - 1) * 0x01010101U;
    if (excess_bits() > 0) {
      // At the top of its byte, a weight has its sign already.
      return bitcast((word << (excess_bits() - shift)) & (low_bits << excess_bits()), DType::Int8);
    }
    const int half = 1 << (op_.bits - 1);
    const uint32_t signs = narrow_sign_bits(op_.bits);
    return bitcast(((word ^ signs) >> shift) & low_bits, DType::Int8) - half;
  }

  Tile make_tile(int rows, FunctionRef<Expr(int, int64_t)> element) const {
    Tile tile(rows);
    for (int row = 0; row < rows; ++row) {
      for (int64_t vector = 0; vector < vectors(); ++vector) {
        tile[row].push_back(element(row, vector));
      }
    }
    return tile;
  }

  /// Adds the products of one stretch of the depth, which starts at `start`, to the tile.
  void multiply_stretch(const Tensor& left, Expr start, const Exprs& zero_points,
                        Tile& tile) const {
    const int step = multiply_.depth > 1 ? 4 : 1;
    // With lane operands a register holds several dots of a row. Without dots, such a core may
    // well run in order, and LLVM must be free to interleave.
    const bool by_lanes = frame_.target.has_lane_operands && multiply_.depth == 4;
    const auto in_order = [&](Expr x) {
      return by_lanes || !frame_.target.has_lane_operands ? pin(x) : x;
    };
    const int held_steps = by_lanes ? static_cast<int>(std::gcd(stretch_ / step, lanes_)) : 1;
    Exprs held(tile.size());
    for (int64_t k = 0; k < stretch_; k += step) {
      const int lane = static_cast<int>(k / step % held_steps);
      const Expr number = quotient(start, per_word()) + (k / per_word());
      Exprs operands;
      for (int64_t vector = 0; vector < vectors(); ++vector) {
        if (k % per_word() == 0) {
          fetch_for_next_task(0, vector, number);
        }
        const Expr weights = unpack(load(0, vector, number), static_cast<int>(k % per_word()));
        operands.push_back(in_order(zero_points.empty() ? weights : weights - zero_points[vector]));
      }
      for (size_t row = 0; row < tile.size(); ++row) {
        if (lane == 0) {
          const Expr place = left.from({b_.index(row), start + k}).base;
          held[row] = b_.load({sums_type_.dtype, held_steps}, place);
          held[row] = by_lanes ? pin(held[row]) : held[row];
        }
        const Expr element = splat(extract(held[row], lane), lanes_);
        for (int64_t vector = 0; vector < vectors(); ++vector) {
          Expr& sum = tile[row][vector];
          sum = in_order(multiply_once(multiply_, sum, element, operands[vector]));
        }
      }
    }
  }

  /// Adds short sums in pairs to those of their columns.
  Expr add_short_sums(Expr sums, Expr pairs) const {
    const Multiply words = frame_.target.multiply_for(DType::Int16);
    if (words.depth != 2) {
      return sums + b_.append(loops::Opcode::AddPairs, sums.type(), {convert(pairs, sums.dtype())});
    }
    return multiply_once(words, sums, pairs, b_.make(pairs.type(), 1));
  }

  Tile sum_block(const Tensor& left, int rows, Expr block) const {
    Exprs zero_points;
    for (int64_t vector = 0; vector < vectors() && weights_.size() > 2; ++vector) {
      zero_points.push_back(convert(load(2, vector, block), DType::Float32));
    }
    std::vector<loops::Variable> sums(rows * vectors());
    std::ranges::generate(sums, [&] { return b_.variable(b_.make(sums_type_, 0)); });
    const auto sum = [&](int row, int64_t vector) {
      return sums[(row * vectors()) + vector].get();
    };
    // A small tile would wait for its own sums, unless each stretch began afresh.
    const bool begins_afresh =
        multiply_.has_short_sums() || (multiply_.depth > 1 && sums.size() < 8);
    b_.loop(block_ / stretch_, [&](Expr stretch) {
      Tile tile = make_tile(rows, [&](int row, int64_t vector) {
        return begins_afresh ? b_.make({multiply_.types.sums, multiply_.lanes}, 0)
                             : sum(row, vector);
      });
      multiply_stretch(left, (block * block_) + (stretch * stretch_), zero_points, tile);
      for (int i = 0; i < std::ssize(sums); ++i) {
        const Expr part = tile[i / vectors()][i % vectors()];
        if (multiply_.has_short_sums()) {
          sums[i].set(add_short_sums(sums[i].get(), part));
        } else {
          sums[i].set(begins_afresh ? sums[i].get() + part : part);
        }
      }
    });
    return make_tile(rows, sum);
  }

  Tile sum_scaled_blocks(const Tensor& left, int rows) const {
    const loops::Type type{DType::Float32, lanes_};
    const int64_t count = rows * vectors();
    // Totals that would crowd the sums out of the registers lie in memory.
    const bool is_parked = (2 * (count + vectors() + 2)) > frame_.target.vector_registers;
    std::vector<loops::Variable> totals(is_parked ? 0 : count);
    std::ranges::generate(totals, [&] { return b_.variable(type); });
    const auto place = [&](int64_t i) { return offset(totals_, i * frame_.target.vector_bytes); };
    const auto get = [&](int64_t i) {
      return is_parked ? b_.load(type, place(i)) : totals[i].get();
    };
    const auto set = [&](int64_t i, Expr x) {
      is_parked ? b_.store(place(i), x) : totals[i].set(x);
    };
    for (int64_t i = 0; i < count; ++i) {
      set(i, b_.make(type, 0));
    }
    b_.loop(blocks_, [&](Expr block) {
      const Tile sums = sum_block(left, rows, block);
      for (int64_t vector = 0; vector < vectors(); ++vector) {
        const Expr scales = load_scales(vector, block);
        fetch_for_next_task(1, vector, block);
        for (int row = 0; row < rows; ++row) {
          const int64_t i = (row * vectors()) + vector;
          set(i, multiply_add(convert(sums[row][vector], DType::Float32), scales, get(i)));
        }
      }
    });
    return make_tile(rows, [&](int row, int64_t vector) {
      return get((row * vectors()) + vector) * (1.0 / (1 << excess_bits()));
    });
  }

  void tile(Expr first, int rows) {
    const Tensor left = left_.matrix_from(joined(batch_, {first}));
    Tile sums = has_scales() ? sum_scaled_blocks(left, rows) : sum_block(left, rows, b_.index(0));
    if (!has_scales()) {
      sums = make_tile(rows,
                       [&](int row, int64_t vector) { return sums[row][vector] >> excess_bits(); });
    }
    const Sink corner = sink_.from(joined(batch_, {first, column_}));
    sink_.finish_tile(sums, [&](Expr row, const Exprs& values) {
      Sink::Stores stores;
      for (int64_t vector = 0; vector < vectors(); ++vector) {
        const int64_t active = columns_ - (vector * lanes_);
        const Exprs at =
            joined(Exprs(batch_.size(), b_.index(0)), {row, b_.index(vector * lanes_)});
        stores.push_back({corner.from(at),
                          {lanes_, active < lanes_ ? b_.index(active) : Expr{}},
                          values[vector]});
      }
      return stores;
    });
  }

  Frame& frame_;
  loops::Builder& b_;
  const op::NarrowMatMul& op_;
  const Shape& shape_;
  const plan::Tiling& tiling_;
  const Multiply& multiply_;
  /// The columns of a vector.
  int lanes_;
  loops::Type sums_type_;
  Tensor left_;
  Sink sink_;
  /// The words, and any scales and zero points.
  std::vector<Tensor> weights_;
  int64_t blocks_;
  int64_t block_;
  int64_t stretch_;
  Expr totals_;

  // The task at hand.
  Exprs batch_;
  Expr column_;
  int64_t columns_ = 0;
};

}  // namespace

void generate_narrow_product(Frame& frame, const plan::Kernel& kernel) {
  NarrowProduct(frame, kernel).generate();
}

}  // namespace kiln::kernels

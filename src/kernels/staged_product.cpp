// Products on the tile unit, and those in bfloat16:
//
//     for each batch index, block of rows and panel of columns   (a task)
//       stage the block's rows, unless this thread has just done so
//       for each tile of rows
//         sum into memory, then apply the epilogue to a few rows at a time

#include <numeric>

#include "kernels/formula.h"
#include "kernels/generators.h"
#include "kernels/staged_rows.h"
#include "kernels/tiles/multiply_tile.h"
#include "kernels/tiles/tile_unit.h"
#include "support/integers.h"

namespace kiln::kernels {
namespace {

class StagedProduct {
 public:
  StagedProduct(Frame& frame, const plan::Kernel& kernel)
      : frame_(frame),
        b_(frame.b),
        shape_(kernel.outputs[0].shape),
        tiling_(kernel.tiling),
        multiply_(tiling_.multiply),
        left_(frame.bind(kernel.inputs[0])),
        right_(frame.bind(kernel.inputs[1])),
        sink_(frame, kernel),
        staged_(frame, kernel),
        sums_stride_(int64_t{tiling_.vectors} * multiply_.sum_bytes()),
        sums_(frame.scratch(tiling_.rows * sums_stride_)) {}

  void generate() {
    const Dim rows =
        product(std::span(shape_).first(shape_.size() - 1).subspan(tiling_.batch_axes));
    const int64_t columns = shape_.back().value();
    const int64_t panel_width = int64_t{tiling_.vectors} * multiply_.lanes;
    const int64_t block_rows = tiling_.block * tiling_.rows;
    Shape tasks(shape_.begin(), shape_.begin() + tiling_.batch_axes);
    tasks.insert(tasks.end(), {ceil_div(rows, block_rows), ceil_div(columns, panel_width)});
    if (multiply_.tile > 1) {
      unit_.emplace(frame_, multiply_);
    }
    const loops::Variable is_first_task = b_.variable(b_.boolean(true));
    frame_.for_each_task(tasks, [&](const Exprs& task) {
      batch_.assign(task.begin(), task.end() - 2);
      first_row_ = task.end()[-2] * block_rows;
      column_ = task.back() * panel_width;
      const Expr count = minimum(frame_.dim(rows) - first_row_, block_rows);
      const Expr is_first_panel = equal(column_, 0);
      b_.when(is_first_task.get() | is_first_panel,
              [&] { b_.loop(count, [&](Expr row) { staged_.stage(source_of(row), row); }); });
      is_first_task.set(0);
      const int64_t rest = columns % panel_width;
      b_.branch(
          rest == 0 ? b_.boolean(true) : column_ < columns - rest,
          [&] { panel(count, panel_width); }, [&] { panel(count, rest); });
    });
    if (unit_) {
      unit_->release();
    }
  }

 private:
  /// The index of one of the block's rows, in a tensor that has `trailing` axes after the rows.
  Exprs index_of(Expr row, const Exprs& shape, int trailing) const {
    const auto extents = std::span(shape).first(shape.size() - trailing).subspan(batch_.size());
    return joined(batch_, unflatten(first_row_ + row, extents));
  }

  Tensor source_of(Expr row) const {
    return left_.from(index_of(row, left_.shape, tiling_.depth_axes));
  }

  void panel(Expr count, int64_t width) {
    const int vectors = static_cast<int>(ceil_div(width, multiply_.lanes));
    const int64_t column_bytes =
        staged_.steps() * tiling_.parts * multiply_.tile * multiply_.left_bytes();
    const Expr weights = offset(right_.from(batch_).base, column_ * column_bytes);
    b_.loop(0, count, tiling_.rows, [&](Expr first) {
      const Expr height = minimum(count - first, tiling_.rows);
      unit_ ? sum_on_tiles(first, height, weights, vectors)
            : sum_on_vectors(first, weights, vectors);
      if (tiling_.parts == 2) {
        b_.loop(height, [&](Expr row) {
          b_.when(staged_.is_unusual(first + row), [&] {
            sum_in_float32(source_of(first + row), weights, vectors,
                           offset(sums_, row * sums_stride_));
          });
        });
      }
      finish(first, height, width);
    });
  }

  /// Rows beyond the block's last are summed too, from whatever their memory holds.
  void sum_on_tiles(Expr first, Expr height, Expr weights, int vectors) const {
    const auto sum = [&](int row_tiles) {
      unit_->multiply({.row_tiles = row_tiles,
                       .column_tiles = vectors,
                       .steps = staged_.steps(),
                       .parts = tiling_.parts,
                       .a = staged_.address(first),
                       .a_stride = staged_.stride(),
                       .b = weights,
                       .sums = sums_,
                       .sums_stride = sums_stride_});
    };
    b_.branch(height > multiply_.tile, [&] { sum(2); }, [&] { sum(1); });
  }

  void sum_on_vectors(Expr first, Expr weights, int vectors) const {
    TileProduct product{.multiply = multiply_,
                        .depth = {{b_.index(staged_.steps()), b_.index(multiply_.left_bytes()),
                                   b_.index(int64_t{vectors} * multiply_.right_bytes())}},
                        .a = staged_.address(first),
                        .b = weights,
                        .readable = Exprs(vectors)};
    for (int row = 0; row < tiling_.rows; ++row) {
      product.rows.push_back(b_.index(row * staged_.stride()));
    }
    const std::vector<Exprs> sums = multiply_tile(frame_, product);
    for (int row = 0; row < tiling_.rows; ++row) {
      store_sums(offset(sums_, row * sums_stride_), sums[row]);
    }
  }

  /// One row from its source, with each weight put together from its parts.
  void sum_in_float32(const Tensor& source, Expr weights, int vectors, Expr to) const {
    const loops::Type type{DType::Float32, multiply_.lanes};
    const int64_t stride = int64_t{vectors} * multiply_.right_bytes();
    std::vector<loops::Variable> sums(vectors);
    for (loops::Variable& sum : sums) {
      sum = b_.variable(b_.make(type, 0));
    }
    frame_.for_each_run(source, tiling_.depth_axes, [&](Expr run, Expr first) {
      b_.loop(source.shape.back(), [&](Expr i) {
        const Expr x = b_.load({DType::Float32}, offset(run, i * sizeof(float)));
        const Expr pair = quotient(first + i, 2);
        const Expr shift = convert((first + i + 1) & 1, DType::UInt32) * 16;
        const Expr high = pair + (quotient(pair, multiply_.tile) * multiply_.tile);
        for (int vector = 0; vector < vectors; ++vector) {
          const auto part = [&](Expr row) {
            const Expr place = offset(weights, (row * stride) + (vector * multiply_.right_bytes()));
            const Expr pairs = b_.load(type.with(DType::UInt32), place);
            return bitcast((pairs << shift) & 0xFFFF0000, DType::Float32);
          };
          const Expr high_part = part(high);
          const Expr weight = high_part + part(high + multiply_.tile);
          sums[vector].set(multiply_add(weight, x, sums[vector].get()));
        }
      });
    });
    Exprs values;
    for (const loops::Variable& sum : sums) {
      values.push_back(sum.get());
    }
    store_sums(to, values);
  }

  void store_sums(Expr row, const Exprs& values) const {
    for (size_t vector = 0; vector < values.size(); ++vector) {
      b_.store(offset(row, vector * multiply_.sum_bytes()), values[vector]);
    }
  }

  void finish(Expr first, Expr height, int64_t width) const {
    const int lanes = multiply_.lanes;
    const auto finish_rows = [&](Expr start, int64_t count) {
      Sink::Stores stores;
      for (int64_t i = 0; i < count; ++i) {
        Exprs at(sink_.shape().size(), b_.index(0));
        const Sink line =
            sink_.from(joined(index_of(first + start + i, sink_.shape(), 1), {column_}));
        const Expr sums = offset(sums_, (start + i) * sums_stride_);
        for (int64_t column = 0; column < width; column += lanes) {
          at.back() = b_.index(column);
          const DType dtype = multiply_.types.sums;
          stores.push_back({line.from(at),
                            {lanes, width - column < lanes ? b_.index(width - column) : Expr{}},
                            b_.load({dtype, lanes}, offset(sums, column * size_of(dtype)))});
        }
      }
      sink_.store(stores);
    };
    const auto group = static_cast<int64_t>(sink_.group_size());
    const int64_t step = group / std::gcd(group, ceil_div(width, lanes));
    const Expr whole = quotient(height, step) * step;
    b_.loop(0, whole, step, [&](Expr row) { finish_rows(row, step); });
    if (step > 1) {
      b_.loop(whole, height, 1, [&](Expr row) { finish_rows(row, 1); });
    }
  }

  Frame& frame_;
  loops::Builder& b_;
  const Shape& shape_;
  const plan::Tiling& tiling_;
  const Multiply& multiply_;
  Tensor left_;
  Tensor right_;
  Sink sink_;
  StagedRows staged_;
  /// The sums of one tile of rows.
  int64_t sums_stride_;
  Expr sums_;
  std::optional<TileUnit> unit_;

  // The task at hand.
  Exprs batch_;
  Expr first_row_;
  Expr column_;
};

}  // namespace

void generate_staged_product(Frame& frame, const plan::Kernel& kernel) {
  StagedProduct(frame, kernel).generate();
}

}  // namespace kiln::kernels

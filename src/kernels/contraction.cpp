// Matrix products and convolutions:
//
//     for each batch index, block of row tiles and panel of columns   (a task)
//       for each row tile of the block
//         sum over the depth in registers, then apply the epilogue and store
//
// The last panel and the last tile of a line get code of their own exact size.

#include "kernels/formula.h"
#include "kernels/generators.h"
#include "kernels/skipped_zeros.h"
#include "kernels/tiles/multiply_tile.h"
#include "support/integers.h"

namespace kiln::kernels {
namespace {

class Contraction {
 public:
  Contraction(Frame& frame, const plan::Kernel& kernel)
      : frame_(frame),
        b_(frame.b),
        kernel_(kernel),
        tiling_(kernel.tiling),
        lanes_(tiling_.multiply.lanes),
        left_(frame.bind(kernel.inputs[0])),
        right_(frame.bind(kernel.inputs[1])),
        table_(tiling_.skips_zeros ? frame.bind(kernel.inputs[2]) : Tensor{}),
        sink_(frame, kernel, tiling_.is_paired ? Sink::Start::Zero : Sink::Start::Bias),
        left_rows_(left_.shape.begin() + tiling_.batch_axes,
                   left_.shape.end() - tiling_.depth_axes),
        sink_rows_(sink_.shape().begin() + tiling_.batch_axes, sink_.shape().end() - 1) {
    const Shape& shape = kernel.outputs[0].shape;
    const auto rows = std::span(shape).subspan(tiling_.batch_axes, sink_rows_.size());
    line_ = tiling_.by_lines ? rows.back() : product(rows);
    tiles_ = (tiling_.by_lines ? product(rows.first(rows.size() - 1)) : 1) *
             ceil_div(line_, tiling_.rows);
  }

  void generate() {
    const Shape& shape = kernel_.outputs[0].shape;
    const Dim& columns = shape.back();
    const int64_t panel_width = int64_t{tiling_.vectors} * lanes_;
    Shape tasks(shape.begin(), shape.begin() + tiling_.batch_axes);
    tasks.push_back(ceil_div(tiles_, tiling_.block));
    tasks.push_back(ceil_div(columns, panel_width));
    frame_.for_each_task(tasks, [&](const Exprs& task) {
      const Exprs batch(task.begin(), task.end() - 2);
      const Expr column = task.back() * panel_width;
      const Dim rest = floor_mod(columns, panel_width);
      const Expr is_whole = rest == 0 ? b_.boolean(true) : column < frame_.dim(columns - rest);
      b_.branch(
          is_whole, [&] { block(batch, task.end()[-2], column, b_.index(panel_width)); },
          [&] { block(batch, task.end()[-2], column, frame_.dim(rest)); });
    });
  }

 private:
  /// The columns of one panel, and the product that all of its tiles share.
  struct Panel {
    Exprs batch;
    Expr column;
    std::vector<Lanes> vectors;
    TileProduct product;
    /// The size of the next panel, for fetching it.
    Expr steps;
    int64_t step_bytes = 0;
  };

  Panel make_panel(const Exprs& batch, Expr column, Expr width) {
    Panel panel{batch, column, {}, {.multiply = tiling_.multiply, .b_encoding = right_.encoding}};
    const int64_t columns = width.constant().value_or(tiling_.vectors * lanes_);
    for (int64_t vector = 0; vector < ceil_div(columns, lanes_); ++vector) {
      const Expr active = width - (vector * lanes_);
      const bool is_whole = active.constant() >= lanes_;
      panel.vectors.push_back({lanes_, is_whole ? Expr{} : active});
      panel.product.readable.push_back(tiling_.is_packed ? Expr{} : panel.vectors.back().active);
    }
    const int split = tiling_.is_paired ? 2 : 1;
    const int64_t vectors = ceil_div(columns, lanes_ / split);
    panel.product.readable.resize(vectors);
    panel.product.is_paired = tiling_.is_paired;
    panel.product.ends_alone =
        tiling_.is_paired && is_float(left_.dtype) && *left_.shape.back().constant() % 2 == 1;

    // From the innermost loop outwards, since a packed stride is the size of the loops within.
    const int vector_bytes =
        lanes_ * tiling_.multiply.depth * right_.encoding.bits(right_.dtype) / 8;
    Expr packed_stride = b_.index(vectors * vector_bytes);
    if (tiling_.skips_zeros) {
      const Expr row = table_.from({quotient(column, tiling_.vectors * lanes_)}).base;
      panel.product.b = offset(right_.base, load_index(row, 0));
      panel.product.depth = {{load_index(row, 1), b_.index(1), packed_stride}};
      panel.product.places = offset(row, 2 * sizeof(int32_t));
      return panel;
    }
    Expr steps = b_.index(1);
    for (int i = 1; i <= tiling_.depth_axes; ++i) {
      const int dot_width = i == 1 ? split * tiling_.multiply.depth : 1;
      const TileProduct::Depth depth{
          quotient(left_.shape.end()[-i] + (dot_width - 1), dot_width),
          left_.strides.end()[-i] * dot_width,
          tiling_.is_packed ? packed_stride : right_.strides.end()[-1 - i]};
      panel.product.depth.insert(panel.product.depth.begin(), depth);
      packed_stride = packed_stride * depth.steps;
      steps = steps * depth.steps;
    }
    const Expr skipped = tiling_.is_packed
                             ? quotient(column, lanes_ / split) * (steps * vector_bytes)
                             : column * right_.strides.back();
    panel.product.b = offset(right_.from(batch).base, skipped);
    if (tiling_.prefetching_tiles > 0) {
      panel.product.ahead = offset(panel.product.b, packed_stride);
      panel.product.most_ahead_stride = ceil_div(vectors * vector_bytes, tiling_.prefetching_tiles);
      panel.step_bytes = vectors * vector_bytes;
      panel.steps = steps;
    }
    return panel;
  }

  void block(const Exprs& batch, Expr block_number, Expr column, Expr width) {
    Panel panel = make_panel(batch, column, width);
    const Expr next_panel = panel.product.ahead;
    const Expr first = block_number * tiling_.block;
    const Expr tiles_per_line = frame_.dim(ceil_div(line_, tiling_.rows));
    const Expr end = minimum(first + tiling_.block, frame_.dim(tiles_));
    // An open block shares the fetching among all its tiles, since bursts would stall them.
    Expr fetchers = b_.index(tiling_.prefetching_tiles);
    if (next_panel) {
      fetchers = tiles_.is_constant() ? fetchers : maximum(end - first, fetchers);
      panel.product.ahead_stride = quotient(fetchers + (panel.step_bytes - 1), fetchers);
    }
    b_.loop(first, end, 1, [&](Expr number) {
      if (next_panel) {
        const Expr share = panel.steps * panel.product.ahead_stride;
        panel.product.ahead = offset(next_panel, minimum(number - first, fetchers - 1) * share);
      }
      const bool is_one_line = !tiling_.by_lines || sink_rows_.size() == 1;
      const Expr line = is_one_line ? b_.index(0) : quotient(number, tiles_per_line);
      tile_of_line(panel, line, number - (line * tiles_per_line));
    });
  }

  void tile_of_line(const Panel& panel, Expr line, Expr number) {
    const Dim rest = floor_mod(line_, tiling_.rows);
    if (!rest.is_constant() && tiling_.has_every_height) {
      // The rows are shared out evenly, since a tile of very few wastes most of its loads.
      const Dim tiles = max(ceil_div(line_, tiling_.rows), 1);
      const Expr least = frame_.dim(floor_div(line_, tiles));
      const Expr taller = frame_.dim(floor_mod(line_, tiles));
      const Expr start = (number * least) + minimum(number, taller);
      const Expr height = select(number < taller, least + 1, least);
      for (int rows = tiling_.rows; rows > 0; --rows) {
        b_.when(equal(height, rows), [&] { tile(panel, line, start, rows); });
      }
      return;
    }
    const Expr start = number * tiling_.rows;
    b_.branch(
        rest == 0 ? b_.boolean(true) : start < frame_.dim(line_ - rest),
        [&] { tile(panel, line, start, tiling_.rows); },
        [&] {
          if (rest.is_constant()) {
            tile(panel, line, start, static_cast<int>(rest.value()));
          } else {
            b_.loop(start, frame_.dim(line_), 1, [&](Expr row) { tile(panel, line, row, 1); });
          }
        });
  }

  /// The index, up to the row axes `extents`, of a row of a line.
  Exprs row_index(const Panel& panel, const Exprs& extents, Expr line, Expr row) const {
    if (!tiling_.by_lines) {
      return joined(panel.batch, unflatten(row, extents));
    }
    const Exprs outer = unflatten(line, std::span(extents).first(extents.size() - 1));
    return joined(joined(panel.batch, outer), {row});
  }

  bool is_even(const Exprs& extents) const { return tiling_.by_lines || extents.size() == 1; }

  void tile(const Panel& panel, Expr line, Expr start, int rows) {
    TileProduct product = panel.product;
    const Expr spacing = left_.strides[tiling_.batch_axes + left_rows_.size() - 1];
    product.a = is_even(left_rows_) ? left_.from(row_index(panel, left_rows_, line, start)).base
                                    : left_.base;
    for (int row = 0; row < rows; ++row) {
      Expr distance = spacing * row;
      if (!is_even(left_rows_)) {
        const Exprs index = row_index(panel, left_rows_, line, start + row);
        distance = b_.index(0);
        for (size_t axis = 0; axis < index.size(); ++axis) {
          distance = distance + (index[axis] * left_.strides[axis]);
        }
      }
      product.rows.push_back(distance);
    }
    for (size_t vector = 0; vector < panel.vectors.size(); ++vector) {
      Exprs at(sink_.shape().size(), b_.index(0));
      at.back() = panel.column + (vector * lanes_);
      product.starts.push_back(sink_.from(at).start(panel.vectors[vector]));
    }
    std::vector<Exprs> sums = multiply_tile(frame_, product);
    if (tiling_.skips_zeros && is_float(left_.dtype)) {
      add_skipped_products(frame_, left_, tiling_.depth_axes, table_.shape[1] - 2, product, sums);
    }

    const auto sink_at = [&](Expr row) {
      return sink_.from(joined(row_index(panel, sink_rows_, line, row), {panel.column}));
    };
    const Sink corner = sink_at(start);
    sink_.finish_tile(sums, [&](Expr row, const Exprs& values) {
      Exprs at(sink_.shape().size(), b_.index(0));
      at.end()[-2] = row;
      const Sink sink = is_even(sink_rows_) ? corner.from(at) : sink_at(start + row);
      at.end()[-2] = b_.index(0);
      Sink::Stores stores;
      for (size_t vector = 0; vector < values.size(); ++vector) {
        const Lanes& lanes = panel.vectors[vector];
        at.back() = b_.index(vector * lanes_);
        if (!lanes.active || lanes.active.constant()) {
          stores.push_back({sink.from(at), lanes, values[vector], vector > 0});
        } else {
          b_.when(lanes.active > 0, [&] { sink.store(at, lanes, values[vector]); });
        }
      }
      return stores;
    });
  }

  Frame& frame_;
  loops::Builder& b_;
  const plan::Kernel& kernel_;
  const plan::Tiling& tiling_;
  int lanes_;
  Tensor left_;
  Tensor right_;
  Tensor table_;
  Sink sink_;
  /// The extents of the row axes, which differ where one operand merges more of them.
  Exprs left_rows_;
  Exprs sink_rows_;
  Dim line_;
  Dim tiles_;
};

}  // namespace

void generate_contraction(Frame& frame, const plan::Kernel& kernel) {
  Contraction(frame, kernel).generate();
}

}  // namespace kiln::kernels

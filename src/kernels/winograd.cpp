// Winograd convolution, a block of image tiles at a time so that it all stays in the cache:
//
//     transform the block's input tiles                       -> inputs[point][tile][channel]
//     for each panel of columns
//       for each point: multiply inputs by the packed filter  -> sums[point][tile][column]
//       transform the sums back, apply the epilogue and store
//       in floats, sum the rows that fail WinogradCheck directly, and store them again

#include "plan/ir/winograd_matrices.h"

#include <algorithm>
#include <optional>

#include "kernels/formula.h"
#include "kernels/generators.h"
#include "kernels/tiles/multiply_tile.h"
#include "kernels/winograd_check.h"
#include "support/integers.h"

namespace kiln::kernels {
namespace {

/// The sum of `values` times the coefficients at `first`, `first + step`, ...; none if all are 0.
Expr weighted_sum(const std::vector<double>& row, const Exprs& values, size_t first, size_t step) {
  std::vector<size_t> order;
  for (size_t i = first; i < row.size(); i += step) {
    if (row[i] != 0) {
      // Starting from a coefficient of one saves a multiplication.
      order.insert(row[i] == 1 ? order.begin() : order.end(), i);
    }
  }
  Expr sum;
  for (const size_t i : order) {
    if (!sum) {
      sum = row[i] == 1 ? values[i] : values[i] * row[i];
    } else if (row[i] == 1 || row[i] == -1) {
      sum = row[i] == 1 ? sum + values[i] : sum - values[i];
    } else {
      sum = multiply_add(values[i], row[i], sum);
    }
  }
  return sum;
}

/// matrix * vector. The points come in pairs p and -p, whose input rows share their even and odd
/// halves, and whose output columns need only the sum or the difference of their values.
Exprs transform(plan::Matrix matrix, Exprs values) {
  const size_t side = values.size();
  const bool is_input = matrix.size() == side;
  Exprs result(matrix.size());
  for (size_t point = 1; point + 1 < side; point += 2) {
    if (is_input) {
      const Expr even = weighted_sum(matrix[point], values, 0, 2);
      const Expr odd = weighted_sum(matrix[point], values, 1, 2);
      result[point] = even + odd;
      result[point + 1] = even - odd;
      continue;
    }
    const Expr sum = values[point] + values[point + 1];
    values[point + 1] = values[point] - values[point + 1];
    values[point] = sum;
    for (size_t power = 0; power < matrix.size(); ++power) {
      const double coefficient = matrix[power][point];
      matrix[power][point] = power % 2 == 0 ? coefficient : 0;
      matrix[power][point + 1] = power % 2 == 0 ? 0 : coefficient;
    }
  }
  for (size_t row = 0; row < matrix.size(); ++row) {
    result[row] = result[row] ? result[row] : weighted_sum(matrix[row], values, 0, 1);
  }
  return result;
}

/// matrix * square * transposed matrix, where `element` loads the square. Gives each row in turn.
void transform_square(const plan::Matrix& matrix, FunctionRef<Expr(int, int)> element,
                      FunctionRef<void(int, const Exprs&)> take_row) {
  const int side = static_cast<int>(matrix[0].size());
  std::vector<Exprs> rows(matrix.size());
  for (int x = 0; x < side; ++x) {
    Exprs column;
    for (int y = 0; y < side; ++y) {
      column.push_back(element(y, x));
    }
    const Exprs transformed = transform(matrix, column);
    for (size_t y = 0; y < rows.size(); ++y) {
      rows[y].push_back(transformed[y]);
    }
  }
  for (size_t y = 0; y < rows.size(); ++y) {
    take_row(static_cast<int>(y), transform(matrix, rows[y]));
  }
}

Expr unscaled(Expr result) {
  return is_float(result.dtype()) ? result : result >> plan::kIntegerWinogradShift;
}

class Winograd {
 public:
  Winograd(Frame& frame, const plan::Kernel& kernel)
      : frame_(frame),
        b_(frame.b),
        tiling_(kernel.tiling),
        shape_(kernel.outputs[0].shape),
        window_(kernel.anchor->as<op::Conv>()->window),
        matrices_(plan::winograd_matrices(tiling_.edge)),
        image_(frame.bind(kernel.inputs[0])),
        filter_(frame.bind(kernel.inputs[1])),
        taps_(is_float(filter_.dtype) ? frame.bind(kernel.inputs[2]) : Tensor{}),
        sink_(frame, kernel),
        lanes_(frame.lanes_of(kernel.anchor->types[0].dtype)),
        side_(tiling_.edge + 2),
        channels_(kernel.inputs[0].shape[3].value()),
        block_(tiling_.block * tiling_.rows),
        grid_{shape_[0], ceil_div(shape_[1], tiling_.edge), ceil_div(shape_[2], tiling_.edge)},
        inputs_(make_stage(image_.dtype, ceil_div(channels_, frame.lanes_of(image_.dtype)))),
        sums_(make_stage(kernel.anchor->types[0].dtype, tiling_.vectors)) {}

  void generate() {
    const int64_t columns = shape_[3].value();
    const int64_t panel = int64_t{tiling_.vectors} * lanes_;
    const Dim tiles = product(grid_);
    const loops::Variable transformed = b_.variable(b_.index(-1));
    frame_.for_each_task(
        {ceil_div(tiles, block_), ceil_div(columns, panel)}, [&](const Exprs& task) {
          const Expr first = task[0] * block_;
          const Expr count = minimum(frame_.dim(tiles) - first, block_);
          // Consecutive tasks of one block share its input.
          b_.when(not_equal(transformed.get(), first), [&] {
            for_each_tile(first, count,
                          [&](Expr slot, const Exprs& at) { transform_input(slot, at); });
            transformed.set(first);
          });
          const Expr column = task[1] * panel;
          const auto finish = [&](int64_t width) {
            multiply(count, column, width);
            for_each_tile(first, count, [&](Expr slot, const Exprs& at) {
              finish_tile(slot, at, column, width);
            });
          };
          const int64_t rest = columns % panel;
          b_.branch(
              rest == 0 ? b_.boolean(true) : column < columns - rest, [&] { finish(panel); },
              [&] { finish(rest); });
        });
  }

 private:
  /// Scratch memory as [point, tile, element].
  Tensor make_stage(DType dtype, int64_t vectors) {
    const int64_t bytes = vectors * frame_.target.vector_bytes;
    const int64_t row = bytes % 1024 == 0 ? odd_lines(bytes) : bytes;
    const int64_t plane = odd_lines(block_ * row);
    return {frame_.scratch(plane * side_ * side_),
            dtype,
            {},
            {b_.index(plane), b_.index(row), b_.index(size_of(dtype))}};
  }

  /// Gives each tile's place in the block, and the index of its first output pixel.
  void for_each_tile(Expr first, Expr count, FunctionRef<void(Expr, const Exprs&)> body) {
    const Exprs grid{frame_.dim(grid_[0]), frame_.dim(grid_[1]), frame_.dim(grid_[2])};
    b_.loop(count, [&](Expr slot) {
      const Exprs tile = unflatten(first + slot, grid);
      body(slot, {tile[0], tile[1] * tiling_.edge, tile[2] * tiling_.edge});
    });
  }

  /// Whether tiles overhang the output along `axis`, far enough to lose their pixel `i`.
  bool may_overhang(int axis, int64_t i) const {
    const Dim rest = floor_mod(shape_[axis], tiling_.edge);
    return i > 0 && rest != 0 && (!rest.is_constant() || i >= rest.value());
  }

  /// Whether pixel `i` along `axis` of the tile at `corner` is part of the output.
  Expr is_inside(const Exprs& corner, int axis, Expr i) const {
    return may_overhang(axis, i.constant().value_or(tiling_.edge))
               ? corner[axis] + i < sink_.shape()[axis]
               : b_.boolean(true);
  }

  /// How far from the corner a tile's input `i` is read. The last pixel is repeated where the tile
  /// overhangs, for outputs that are dropped, and for the third tap of a window that has only two.
  Expr distance(const Exprs& corner, int axis, int i) const {
    const int reach = static_cast<int>(window_[axis - 1].size) - 1;
    i = std::min(i, tiling_.edge - 1 + reach);
    return may_overhang(axis, i - reach) ? minimum(i, image_.shape[axis] - 1 - corner[axis])
                                         : b_.index(i);
  }

  void transform_input(Expr slot, const Exprs& corner) {
    const Tensor patch = image_.from(corner);
    const Expr zero = b_.index(0);
    frame_.for_each_vector(zero, b_.index(channels_), frame_.lanes_of(image_.dtype),
                           [&](Expr channel, const Lanes& lanes) {
                             const Tensor from = patch.from({zero, zero, zero, channel});
                             const Tensor to = inputs_.from({zero, slot, channel});
                             transform_square(
                                 matrices_.input,
                                 [&](int y, int x) {
                                   const Expr row = distance(corner, 1, y);
                                   return from.load({zero, row, distance(corner, 2, x)}, lanes);
                                 },
                                 [&](int y, const Exprs& row) {
                                   for (int x = 0; x < side_; ++x) {
                                     to.store({b_.index((y * side_) + x)}, row[x], {lanes.count});
                                   }
                                 });
                           });
  }

  void multiply(Expr count, Expr column, int64_t width) {
    const int64_t split = tiling_.is_paired ? 2 : 1;
    const int64_t vectors = ceil_div(width, lanes_ / split);
    const Multiply& instruction = tiling_.multiply;
    const int64_t step_bytes = vectors * instruction.right_bytes();
    const int64_t points = int64_t{side_} * side_;
    const int64_t steps = ceil_div(channels_, split * instruction.depth);
    const Expr panel = offset(
        filter_.base, column * (points * steps * split * instruction.right_bytes() / lanes_));
    TileProduct product{.multiply = instruction,
                        .is_paired = tiling_.is_paired,
                        .depth = {{b_.index(steps), b_.index(split * instruction.left_bytes()),
                                   b_.index(step_bytes)}},
                        .readable = Exprs(vectors)};
    product.most_ahead_stride = ceil_div(step_bytes, tiling_.block);
    product.ahead_stride = b_.index(product.most_ahead_stride);
    for (int row = 0; row < tiling_.rows; ++row) {
      product.rows.push_back(inputs_.strides[1] * row);
    }
    b_.loop(points, [&](Expr point) {
      product.b = offset(panel, point * (steps * step_bytes));
      // The last register tile may run past the block's tiles, into sums that are never read.
      b_.loop(quotient(count + (tiling_.rows - 1), tiling_.rows), [&](Expr number) {
        const Expr slot = number * tiling_.rows;
        product.a = inputs_.from({point, slot}).base;
        if (tiling_.prefetching_tiles > 0) {
          product.ahead = offset(product.b, (number * product.ahead_stride + step_bytes) * steps);
        }
        const std::vector<Exprs> sums = multiply_tile(frame_, product);
        const Tensor to = sums_.from({point, slot});
        for (int row = 0; row < tiling_.rows; ++row) {
          for (int64_t vector = 0; vector < std::ssize(sums[row]); ++vector) {
            to.store({b_.index(0), b_.index(row), b_.index(vector * lanes_)}, sums[row][vector],
                     {lanes_});
          }
        }
      });
    });
  }

  void finish_tile(Expr slot, const Exprs& corner, Expr column, int64_t width) {
    if (!is_float(sums_.dtype)) {
      transform_output(slot, corner, column, width, nullptr);
      return;
    }
    const Expr rows = may_overhang(1, tiling_.edge)
                          ? minimum(sink_.shape()[1] - corner[1], tiling_.edge)
                          : b_.index(tiling_.edge);
    WinogradCheck check(b_, matrices_, lanes_, rows);
    transform_output(slot, corner, column, width, &check);
    check.for_each_doubtful_row([&](Expr y) {
      const Expr zero = b_.index(0);
      const Exprs start{corner[0], corner[1] + y, corner[2]};
      const Tensor panel = packed_panel(column, width);
      frame_.for_each_vector(zero, b_.index(width), lanes_, [&](Expr i, const Lanes& lanes) {
        sum_row_directly(start, column + i, panel.from({zero, zero, i}), lanes);
      });
    });
  }

  void transform_output(Expr slot, const Exprs& corner, Expr column, int64_t width,
                        WinogradCheck* check) {
    const Expr zero = b_.index(0);
    frame_.for_each_vector(zero, b_.index(width), lanes_, [&](Expr i, const Lanes& lanes) {
      const Tensor from = sums_.from({zero, slot, i});
      const Sink sink = sink_.from(joined(corner, {column + i}));
      const auto load_sum = [&](int y, int x) {
        const Expr sum = from.load({b_.index((y * side_) + x)}, {lanes.count});
        if (check != nullptr) {
          check->take_sum(y, x, sum);
        }
        return sum;
      };
      std::vector<Exprs> pixels;
      transform_square(matrices_.output, load_sum,
                       [&](int, const Exprs& row) { pixels.push_back(row); });
      if (check != nullptr) {
        check->end_sums();
      }
      sink.finish_tile(pixels, [&](Expr y, const Exprs& row) {
        b_.when(is_inside(corner, 1, y), [&] {
          if (check != nullptr) {
            check->take_least(y, least_of(corner, row));
          }
          Sink::Stores stores;
          for (int x = 0; x < tiling_.edge; ++x) {
            const Exprs at{zero, y, b_.index(x)};
            if (may_overhang(2, x)) {
              b_.when(is_inside(corner, 2, at[2]),
                      [&] { sink.store(at, lanes, unscaled(row[x])); });
            } else {
              stores.push_back({sink.from(at), lanes, unscaled(row[x])});
            }
          }
          sink.store(stores);
        });
        return Sink::Stores();
      });
    });
  }

  /// The least absolute value among those pixels of a tile's row that are part of the output.
  Expr least_of(const Exprs& corner, const Exprs& row) const {
    const loops::Variable least = b_.variable(abs(row[0]));
    for (int x = 1; x < tiling_.edge; ++x) {
      b_.when(is_inside(corner, 2, b_.index(x)),
              [&] { least.set(minimum(least.get(), abs(row[x]))); });
    }
    return least.get();
  }

  /// The float filter's panel that starts at `column`, as [point, channel, column].
  Tensor packed_panel(Expr column, int64_t width) const {
    const int64_t bytes = size_of(filter_.dtype);
    const int64_t row = round_up(width, lanes_) * bytes;
    return {offset(filter_.base, column * (channels_ * side_ * side_ * bytes)),
            filter_.dtype,
            {},
            {b_.index(channels_ * row), b_.index(row), b_.index(bytes)}};
  }

  /// One channel's weights as the model has them, by row and column of the window.
  std::vector<Exprs> load_taps(Expr channel, Expr column, const Tensor& packed,
                               const Lanes& lanes) const {
    const auto point = [&](int tap) { return tap == 0 ? 0 : side_ - 1; };
    std::vector<Exprs> weights(window_[0].size);
    int stored = 0;
    for (int y = 0; y < window_[0].size; ++y) {
      for (int x = 0; x < window_[1].size; ++x) {
        if (plan::is_corner_tap(y, x) && !tiling_.is_paired) {
          const double factor = matrices_.filter[point(y)][y] * matrices_.filter[point(x)][x];
          const Expr place = b_.index((point(y) * side_) + point(x));
          weights[y].push_back(packed.load({place, channel}, lanes) * (1 / factor));
        } else {
          weights[y].push_back(taps_.load({b_.index(stored++), channel, column}, lanes));
        }
      }
    }
    return weights;
  }

  /// Computes and stores one vector of columns for the row of a tile that begins at `start`.
  void sum_row_directly(const Exprs& start, Expr column, const Tensor& packed, const Lanes& lanes) {
    const Expr zero = b_.index(0);
    const Tensor patch = image_.from(start);
    // A sum for each row of the window as well, so that no addition waits for the one before.
    std::vector<std::vector<loops::Variable>> sums(tiling_.edge);
    for (auto& pixel : sums) {
      for (int y = 0; y < window_[0].size; ++y) {
        pixel.push_back(b_.variable(b_.make({sums_.dtype, lanes.count}, 0)));
      }
    }
    b_.loop(channels_, [&](Expr channel) {
      const std::vector<Exprs> weights = load_taps(channel, column, packed, lanes);
      for (int y = 0; y < window_[0].size; ++y) {
        for (int x = 0; x < window_[1].size; ++x) {
          for (int pixel = 0; pixel < tiling_.edge; ++pixel) {
            const Expr input =
                patch.load({zero, b_.index(y), distance(start, 2, pixel + x), channel});
            sums[pixel][y].set(multiply_add(input, weights[y][x], sums[pixel][y].get()));
          }
        }
      }
    });
    std::vector<Exprs> pixels;
    for (const auto& parts : sums) {
      Expr total;
      for (const loops::Variable& part : parts) {
        total = total ? total + part.get() : part.get();
      }
      pixels.push_back({total});
    }
    const Sink sink = sink_.from(joined(start, {column}));
    sink.finish_tile(pixels, [&](Expr x, const Exprs& values) {
      b_.when(is_inside(start, 2, x), [&] { sink.store({zero, zero, x}, lanes, values[0]); });
      return Sink::Stores();
    });
  }

  Frame& frame_;
  loops::Builder& b_;
  const plan::Tiling& tiling_;
  const Shape& shape_;
  const Window& window_;
  plan::WinogradMatrices matrices_;
  Tensor image_;
  Tensor filter_;
  /// Those that cannot be read from the filter.
  Tensor taps_;
  Sink sink_;
  int lanes_;
  int side_;
  int64_t channels_;
  /// The image tiles in a block, and in all.
  int64_t block_;
  Shape grid_;
  Tensor inputs_;
  Tensor sums_;
};

}  // namespace

void generate_winograd(Frame& frame, const plan::Kernel& kernel) {
  Winograd(frame, kernel).generate();
}

}  // namespace kiln::kernels

// Depthwise convolution and pooling. A register tile is neighbouring pixels of one line by one
// vector of channels. Each input pixel is loaded once, for all the outputs that it reaches.
//
// Bytes are multiplied by dots along the line. A register holds the latest few pixels of each
// channel as a ring, so a new pixel takes one instruction, and the filter turns to match. A target
// that zips runs its dots down the columns instead, through four lines at a time.

#include <map>
#include <utility>

#include "kernels/arithmetic.h"
#include "kernels/formula.h"
#include "kernels/generators.h"
#include "kernels/tiles/multiply_tile.h"
#include "support/integers.h"

namespace kiln::kernels {
namespace {

class WindowKernel {
 public:
  WindowKernel(Frame& frame, const plan::Kernel& kernel)
      : frame_(frame),
        b_(frame.b),
        kernel_(kernel),
        pool_(kernel.anchor->as<op::Pool>()),
        window_(pool_ != nullptr ? pool_->window : kernel.anchor->as<op::Conv>()->window),
        dtype_(kernel.anchor->types[0].dtype),
        image_(frame.bind(kernel.inputs[0])),
        filter_(pool_ != nullptr ? Tensor{} : frame.bind(kernel.inputs[1])),
        sink_(frame, kernel, may_start_from_bias() ? Sink::Start::Bias : Sink::Start::Zero) {}

  void generate() {
    const Shape& shape = kernel_.outputs[0].shape;
    const Dim& width = shape.end()[-2];
    const int pixels = kernel_.tiling.rows;
    const Expr whole_tiles = frame_.dim(floor_div(width, pixels));
    Shape tasks(shape.begin(), shape.end() - 1);
    tasks.back() = ceil_div(width, pixels);
    const Expr height = frame_.dim(tasks.end()[-2]);
    tasks.end()[-2] = ceil_div(tasks.end()[-2], kernel_.tiling.block);
    frame_.for_each_task(tasks, [&](Exprs index) {
      index.end()[-2] = index.end()[-2] * kernel_.tiling.block;
      lines_ = kernel_.tiling.block == 1 ? b_.index(1)
                                         : minimum(height - index.end()[-2], kernel_.tiling.block);
      const Expr is_whole =
          floor_mod(width, pixels) == 0 ? b_.boolean(true) : index.back() < whole_tiles;
      index.back() = index.back() * pixels;
      b_.branch(
          is_whole, [&] { all_channels(index, pixels); },
          [&] {
            if (width.is_constant()) {
              all_channels(index, static_cast<int>(width.value() % pixels));
              return;
            }
            b_.loop(index.back(), frame_.dim(width), 1, [&](Expr x) {
              index.back() = x;
              all_channels(index, 1);
            });
          });
    });
  }

 private:
  using Sums = std::vector<loops::Variable>;

  /// One line of the window, on its way along a line of the image.
  struct DotLine {
    Tensor image;
    Exprs dots;
    /// With dilation, the columns that meet in a dot are those of one remainder.
    std::map<int64_t, Expr> rings;
  };

  /// Integers that are summed in floats are exact only while the sums are small.
  bool may_start_from_bias() const {
    return pool_ == nullptr && is_float(dtype_) == is_float(image_.dtype);
  }

  void all_channels(const Exprs& index, int pixels) {
    Exprs corner = index;
    for (size_t axis = 0; axis < window_.size(); ++axis) {
      corner[axis + 1] = index[axis + 1] * window_[axis].stride;
    }
    const Tensor image = image_.from(corner);
    const Sink sink = sink_.from(index);
    const Exprs origin(index.size(), b_.index(0));
    const auto strip = [&](Expr channel, const Lanes& lanes) {
      // Going down the lines first finds the rows that they share in the first-level cache.
      b_.loop(lines_, [&](Expr line) {
        Exprs start = joined(origin, {channel});
        start.end()[-3] = line;
        const Sink strip_sink = sink.from(start);
        start.end()[-3] = line * (window_.size() > 1 ? window_.end()[-2].stride : 1);
        const std::vector<Exprs> sums =
            tile(image.from(start), channel, lanes, pixels, strip_sink.start(lanes));
        strip_sink.finish_tile(sums, [&](Expr pixel, const Exprs& values) {
          Exprs at = origin;
          at.back() = pixel;
          return Sink::Stores{{strip_sink.from(at), lanes, values[0]}};
        });
      });
    };
    // General registers are too few for the sums of several channels.
    const bool is_single = frame_.target.is_scalar() && dtype_ != DType::Float32;
    const int width = is_single ? 1 : frame_.lanes_of(dtype_) * kernel_.tiling.vectors;
    frame_.for_each_vector(b_.index(0), image.shape.back(), width, [&](Expr channel, Lanes lanes) {
      if (kernel_.tiling.is_packed && lanes.count < width) {
        lanes = {width, image.shape.back() - channel};
      }
      strip(channel, lanes);
    });
  }

  /// A line of the window is unrolled, unless its weights would not fit in registers.
  int64_t count_unrolled_taps() const {
    const int64_t taps = window_.back().size;
    if (kernel_.tiling.vectors == 1) {
      return taps <= std::max(frame_.target.vector_registers / 2, 3)
                 ? taps
                 : kernel_.tiling.multiply.depth;
    }
    return ceil_div(taps, ceil_div(taps, kernel_.tiling.multiply.widens() ? 10 : 5));
  }

  std::vector<Exprs> tile(const Tensor& image, Expr channel, const Lanes& lanes, int pixels,
                          Expr start) {
    const WindowAxis& last = window_.back();
    const plan::Tiling& tiling = kernel_.tiling;
    const bool is_zipped = tiling.is_packed && frame_.target.zips;
    const int64_t unrolled = count_unrolled_taps();
    const int64_t lines = is_zipped ? tiling.multiply.depth : tiling.lines_at_once;
    Exprs looped;
    for (const WindowAxis& axis : window_) {
      looped.push_back(b_.index(axis.size / (&axis == &last ? unrolled : lines)));
    }

    const Array identity = identity_of(pool_ != nullptr ? pool_->combiner : Combiner::Sum, dtype_);
    Sums sums(pixels);
    for (loops::Variable& sum : sums) {
      sum = b_.variable(start ? start : make_constant(b_, identity, lanes.count));
    }
    const auto add_taps = [&](const Exprs& taps, int64_t height, int64_t count) {
      if (is_zipped) {
        add_zipped(sums, image, taps, channel, lanes, height, count);
      } else if (tiling.is_packed) {
        add_dots(sums, start_lines(image, taps, channel, count), count);
      } else {
        add_products(sums, line_at(image, taps), load_weights(taps, channel, lanes, count), count,
                     lanes);
      }
    };
    const auto add_lines = [&](const Exprs& outer, int64_t height) {
      b_.loop(looped.back(),
              [&](Expr i) { add_taps(joined(outer, {i * unrolled}), height, unrolled); });
      if (const int64_t rest = last.size % unrolled; rest > 0) {
        add_taps(joined(outer, {b_.index(last.size - rest)}), height, rest);
      }
    };
    // A microcontroller runs the instructions of a loop no faster than those of a small window.
    if (frame_.target.is_small && window_.size() == 2 && window_[0].size <= 3 && last.size <= 3) {
      for (int64_t line = 0; line < window_[0].size; ++line) {
        add_lines({b_.index(line)}, lines);
      }
    } else {
      frame_.for_each_index(std::span(looped).first(looped.size() - 1),
                            [&](const Exprs& outer) { add_lines(outer, lines); });
    }
    if (const int64_t rest = window_[0].size % lines; rest > 0) {
      add_lines({looped[0]}, rest);
    }
    std::vector<Exprs> result;
    result.reserve(sums.size());
    for (const loops::Variable& sum : sums) {
      result.push_back({sum.get()});
    }
    return result;
  }

  /// By column of the image, the pixels that read it and the tap that each reads it with.
  std::map<int64_t, std::vector<std::pair<int, int64_t>>> find_readers(int64_t pixels,
                                                                       int64_t taps) const {
    const WindowAxis& last = window_.back();
    std::map<int64_t, std::vector<std::pair<int, int64_t>>> readers;
    for (int pixel = 0; pixel < pixels; ++pixel) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        readers[(pixel * last.stride) + (tap * last.dilation)].emplace_back(pixel, tap);
      }
    }
    return readers;
  }

  Tensor line_at(const Tensor& image, const Exprs& taps) const {
    Exprs start{b_.index(0)};
    for (size_t axis = 0; axis < window_.size(); ++axis) {
      start.push_back(taps[axis] * window_[axis].dilation);
    }
    return image.from(start);
  }

  Expr load_column(const Tensor& line, int64_t column, const Lanes& lanes) const {
    Exprs at(window_.size() + 1, b_.index(0));
    at.back() = b_.index(column);
    return line.load(at, lanes);
  }

  void add_products(const Sums& sums, const Tensor& line, const Exprs& weights, int64_t taps,
                    const Lanes& lanes) const {
    const Multiply& multiply = kernel_.tiling.multiply;
    const DType operand = multiply.widens() ? multiply.types.left : dtype_;
    for (const auto& [column, uses] : find_readers(std::ssize(sums), taps)) {
      const Expr value = convert(load_column(line, column, lanes), operand);
      for (const auto& [pixel, tap] : uses) {
        const Expr sum = sums[pixel].get();
        const Expr next = pool_ != nullptr ? combine(pool_->combiner, sum, value)
                                           : multiply_once(multiply, sum, value, weights[tap]);
        // With few registers, LLVM's own order would spill.
        const bool is_pinned =
            frame_.target.is_small || (frame_.target.is_cramped() && pool_ == nullptr);
        sums[pixel].set(is_pinned ? pin(next) : next);
      }
    }
  }

  /// Adds `count` columns of `height` lines. `taps` numbers the group of lines and the first
  /// column.
  void add_zipped(const Sums& sums, const Tensor& image, const Exprs& taps, Expr channel,
                  const Lanes& lanes, int64_t height, int64_t count) const {
    const Multiply& multiply = kernel_.tiling.multiply;
    const int64_t groups = ceil_div(window_[0].size, multiply.depth);
    const Expr column_of_filter = (quotient(channel, lanes.count) * window_[1].size) + taps[1];
    const loops::Type dots{multiply.types.right, lanes.count * multiply.depth};
    const Expr first = offset(filter_.base, ((column_of_filter * groups) + taps[0]) * dots.lanes);
    Exprs weights;
    for (int64_t tap = 0; tap < count; ++tap) {
      weights.push_back(b_.load(dots, offset(first, tap * groups * dots.lanes)));
    }
    std::vector<Tensor> lines;
    lines.reserve(height);
    for (int64_t line = 0; line < height; ++line) {
      lines.push_back(line_at(image, {(taps[0] * multiply.depth) + line, taps[1]}));
    }
    const auto load_pixels = [&](int64_t column) {
      Exprs pixels;
      for (const Tensor& line : lines) {
        pixels.push_back(load_column(line, column, lanes));
      }
      // The filter is zero beyond its last line, so any bytes will do there.
      pixels.resize(multiply.depth, pixels.back());
      return pixels;
    };
    // Loads run one column ahead. Without the pins, LLVM would put them all first, and spill.
    const auto readers = find_readers(std::ssize(sums), count);
    Exprs ahead = load_pixels(0);
    for (const auto& [column, uses] : readers) {
      const auto next = readers.upper_bound(column);
      const Exprs pixels =
          std::exchange(ahead, next != readers.end() ? load_pixels(next->first) : Exprs());
      const Expr upper = bitcast(zip(pixels[0], pixels[1]), DType::Int16);
      const Expr lower = height > 2 ? bitcast(zip(pixels[2], pixels[3]), DType::Int16) : upper;
      const Expr stacked = zip(upper, lower);
      for (const auto& [pixel, tap] : uses) {
        sums[pixel].set(pin(multiply_once(multiply, sums[pixel].get(), stacked, weights[tap])));
      }
    }
  }

  /// The lines that are summed side by side, from that of `taps` on.
  std::vector<DotLine> start_lines(const Tensor& image, Exprs taps, Expr channel,
                                   int64_t count) const {
    std::vector<DotLine> lines;
    for (int64_t line = 0; line < kernel_.tiling.lines_at_once; ++line) {
      lines.push_back({line_at(image, taps), load_dots(taps, channel, count), {}});
      taps[0] = taps[0] + 1;
    }
    return lines;
  }

  void add_dots(const Sums& sums, std::vector<DotLine> lines, int64_t taps) const {
    const Multiply& multiply = kernel_.tiling.multiply;
    const int depth = multiply.depth;
    const int64_t dilation = window_.back().dilation;
    const loops::Type type{multiply.types.left, multiply.lanes * depth};
    for (const auto& [column, uses] : find_readers(std::ssize(sums), taps)) {
      const int64_t place = column / dilation % depth;
      for (DotLine& line : lines) {
        Expr& ring = line.rings[column % dilation];
        const Expr newest = load_column(line.image, column, {multiply.lanes});
        ring =
            b_.append(loops::Opcode::Weave, type, {ring ? ring : b_.make(type, 0), newest}, place);
        for (const auto& [pixel, tap] : uses) {
          if (tap % depth == depth - 1 || tap == taps - 1) {
            const int64_t turn = 8 * ((place + depth - (tap % depth)) % depth);
            const Expr dot = line.dots[tap / depth];
            const Expr turned = turn == 0 ? dot : (dot << turn) | (dot >> (32 - turn));
            const Expr sum = sums[pixel].get();
            sums[pixel].set(b_.append(loops::Opcode::Dot, sum.type(),
                                      {sum, ring, bitcast(turned, multiply.types.right)}));
          }
        }
      }
    }
  }

  /// Those of `count` taps, with a channel's bytes in each lane.
  Exprs load_dots(const Exprs& taps, Expr channel, int64_t count) const {
    const Multiply& multiply = kernel_.tiling.multiply;
    Expr step = quotient(channel, multiply.lanes);
    for (size_t axis = 0; axis < window_.size(); ++axis) {
      const int depth = axis + 1 == window_.size() ? multiply.depth : 1;
      step = (step * ceil_div(window_[axis].size, depth)) + quotient(taps[axis], depth);
    }
    Exprs dots;
    for (int64_t i = 0; i < ceil_div(count, multiply.depth); ++i) {
      dots.push_back(b_.load({DType::UInt32, multiply.lanes},
                             offset(filter_.base, (step + i) * multiply.right_bytes())));
    }
    return dots;
  }

  Exprs load_weights(const Exprs& taps, Expr channel, const Lanes& lanes, int64_t count) const {
    Exprs weights;
    if (pool_ == nullptr) {
      const Tensor line = filter_.from(joined(taps, {b_.index(0), channel}));
      Exprs at(taps.size(), b_.index(0));
      for (int64_t tap = 0; tap < count; ++tap) {
        at.back() = b_.index(tap);
        weights.push_back(line.load(at, lanes));
      }
    }
    return weights;
  }

  Frame& frame_;
  loops::Builder& b_;
  const plan::Kernel& kernel_;
  const op::Pool* pool_;
  const Window& window_;
  DType dtype_;
  Tensor image_;
  Tensor filter_;
  Sink sink_;
  /// The lines of the task at hand.
  Expr lines_;
};

}  // namespace

void generate_window(Frame& frame, const plan::Kernel& kernel) {
  WindowKernel(frame, kernel).generate();
}

}  // namespace kiln::kernels

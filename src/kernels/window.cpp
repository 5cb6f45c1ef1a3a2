// Depthwise convolution and pooling. A register tile is neighbouring pixels of one line by one
// vector of channels. Each input pixel is loaded once, for all the outputs that it reaches.

#include <map>

#include "kernels/arithmetic.h"
#include "kernels/formula.h"
#include "kernels/generators.h"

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
        sink_(frame, kernel) {}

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
        const std::vector<Exprs> sums = tile(image.from(start), channel, lanes, pixels);
        strip_sink.finish_tile(sums, [&](Expr pixel, const Exprs& values) {
          Exprs at = origin;
          at.back() = pixel;
          return Sink::Stores{{strip_sink.from(at), lanes, values[0]}};
        });
      });
    };
    frame_.for_each_vector(b_.index(0), image.shape.back(), frame_.lanes_of(dtype_), strip);
  }

  std::vector<Exprs> tile(const Tensor& image, Expr channel, const Lanes& lanes, int pixels) {
    // A line of the window is unrolled, unless its weights would not fit in registers.
    const WindowAxis& last = window_.back();
    const bool is_unrolled = last.size <= frame_.target.vector_registers / 2;
    const int64_t unrolled = is_unrolled ? last.size : 1;
    std::map<int64_t, std::vector<std::pair<int, int64_t>>> readers;
    for (int pixel = 0; pixel < pixels; ++pixel) {
      for (int64_t tap = 0; tap < unrolled; ++tap) {
        readers[(pixel * last.stride) + (tap * last.dilation)].emplace_back(pixel, tap);
      }
    }
    Exprs looped;
    for (const WindowAxis& axis : window_) {
      looped.push_back(b_.index(&axis == &last && is_unrolled ? 1 : axis.size));
    }

    const Array start = identity_of(pool_ != nullptr ? pool_->combiner : Combiner::Sum, dtype_);
    std::vector<loops::Variable> sums(pixels);
    for (loops::Variable& sum : sums) {
      sum = b_.variable(make_constant(b_, start, lanes.count));
    }
    frame_.for_each_index(looped, [&](const Exprs& taps) {
      Exprs line_start{b_.index(0)};
      for (size_t axis = 0; axis < window_.size(); ++axis) {
        line_start.push_back(taps[axis] * window_[axis].dilation);
      }
      const Tensor line = image.from(line_start);
      const Exprs weights = load_weights(taps, channel, lanes, unrolled);
      Exprs at(line_start.size(), b_.index(0));
      for (const auto& [column, uses] : readers) {
        at.back() = b_.index(column);
        const Expr value = convert(line.load(at, lanes), dtype_);
        for (const auto& [pixel, tap] : uses) {
          const Expr sum = sums[pixel].get();
          sums[pixel].set(pool_ != nullptr ? combine(pool_->combiner, sum, value)
                                           : multiply_add(value, weights[tap], sum));
        }
      }
    });
    std::vector<Exprs> result;
    result.reserve(sums.size());
    for (const loops::Variable& sum : sums) {
      result.push_back({sum.get()});
    }
    return result;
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

// Products of a few rows with a matrix that lies transposed, as a cache of keys does:
//
//     for each batch index and vector of columns   (a task)
//       for each few columns of the vector
//         for each row and column: sum along the depth, in a vector of its own
//       for each row: add up each of those vectors, which leaves one, and store it

#include "kernels/formula.h"
#include "kernels/generators.h"
#include "support/integers.h"

namespace kiln::kernels {
namespace {

/// A lane for each of the vectors, which holds its sum. There are as many as each has lanes.
Expr sum_each(Exprs vectors) {
  while (vectors.size() > 1) {
    Exprs halved;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      halved.push_back(add_pairs(vectors[i], vectors[i + 1]));
    }
    vectors = std::move(halved);
  }
  return vectors[0];
}

class Dots {
 public:
  Dots(Frame& frame, const plan::Kernel& kernel)
      : frame_(frame),
        b_(frame.b),
        shape_(kernel.outputs[0].shape),
        type_{DType::Float32, frame.lanes_of(DType::Float32)},
        rows_(shape_.end()[-2].bounds().upper),
        left_(frame.bind(kernel.inputs[0])),
        right_(frame.bind(kernel.inputs[1])),
        sink_(frame, kernel),
        partial_sums_(frame.scratch(rows_ * type_.lanes * frame.target.vector_bytes)),
        width_(std::min(type_.lanes, 4)) {
    while (width_ > 1 && ((rows_ + 1) * width_) + 1 > frame.target.vector_registers) {
      width_ /= 2;
    }
  }

  void generate() {
    Shape tasks(shape_.begin(), shape_.end() - 2);
    tasks.push_back(min(shape_.end()[-2], 1) * ceil_div(shape_.back(), type_.lanes));
    const bool is_whole = floor_mod(shape_.back(), type_.lanes) == 0;
    frame_.for_each_task(tasks, [&](const Exprs& task) {
      const Exprs batch(task.begin(), task.end() - 1);
      const Expr first = task.back() * type_.lanes;
      const Expr left_over = sink_.shape().back() - first;
      b_.loop(0, type_.lanes, width_, [&](Expr lane) {
        std::vector<Tensor> columns;
        for (int i = 0; i < width_; ++i) {
          // Lanes past the end repeat the last column.
          const Expr within = is_whole ? lane + i : minimum(lane + i, left_over - 1);
          columns.push_back(right_.from(joined(batch, {first + within})));
        }
        multiply(left_.from(batch), columns, lane);
      });
      b_.loop(sink_.shape().end()[-2], [&](Expr row) {
        Exprs vectors;
        for (int lane = 0; lane < type_.lanes; ++lane) {
          vectors.push_back(b_.load(type_, place(row, b_.index(lane))));
        }
        sink_.store(joined(batch, {row, first}), {type_.lanes, is_whole ? Expr{} : left_over},
                    sum_each(std::move(vectors)));
      });
    });
  }

 private:
  Expr place(Expr row, Expr lane) const {
    return offset(partial_sums_, ((row * type_.lanes) + lane) * frame_.target.vector_bytes);
  }

  void multiply(const Tensor& left, const std::vector<Tensor>& columns, Expr lane) const {
    const Expr last_row = sink_.shape().end()[-2] - 1;
    std::vector<loops::Variable> sums;
    sums.reserve(rows_ * width_);
    for (int64_t i = 0; i < rows_ * width_; ++i) {
      sums.push_back(b_.variable(b_.make(type_, 0)));
    }
    frame_.for_each_whole_vector(left_.shape.back(), type_.lanes, [&](Expr k, Expr count) {
      const auto load = [&](Expr start) {
        return b_.load(type_, offset(start, k * sizeof(float)), count);
      };
      Exprs factors;
      for (const Tensor& column : columns) {
        // The same place in the next task's columns.
        b_.prefetch(
            offset(column.base, (column.strides.end()[-2] * type_.lanes) + (k * sizeof(float))), 1);
        factors.push_back(load(column.base));
      }
      for (int64_t row = 0; row < rows_; ++row) {
        const Expr x = load(offset(left.base, left.strides.end()[-2] * minimum(row, last_row)));
        for (int i = 0; i < width_; ++i) {
          const loops::Variable& sum = sums[(row * width_) + i];
          sum.set(multiply_add(x, factors[i], sum.get()));
        }
      }
    });
    for (int64_t i = 0; i < rows_ * width_; ++i) {
      b_.store(place(b_.index(i / width_), lane + (i % width_)), sums[i].get());
    }
  }

  Frame& frame_;
  loops::Builder& b_;
  const Shape& shape_;
  loops::Type type_;
  /// The most that there are. If there are fewer, the last is repeated.
  int64_t rows_;
  Tensor left_;
  Tensor right_;
  Sink sink_;
  /// A vector for each row and lane.
  Expr partial_sums_;
  /// The columns that are multiplied at once.
  int width_;
};

}  // namespace

void generate_dots(Frame& frame, const plan::Kernel& kernel) {
  Dots(frame, kernel).generate();
}

}  // namespace kiln::kernels

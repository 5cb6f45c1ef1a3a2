// Maps that read a tensor down its columns:
//
//     for each leading index and block of rows and columns   (a task)
//       for each vector of columns
//         for each row, which uses up each cache line of the source while it is at hand
//
// A plain copy takes a square of whole vectors at a time, and turns it in registers.

#include <algorithm>

#include "kernels/formula.h"
#include "kernels/generators.h"
#include "support/integers.h"

namespace kiln::kernels {
namespace {

constexpr int64_t kBlockElements = 4096;
constexpr int64_t kWidestBlock = 64;
constexpr int kLargestSquare = 16;

/// Each round is a perfect shuffle of all the elements.
Exprs turn_square(Exprs vectors) {
  const int edge = vectors[0].lanes();
  for (int done = 1; done < edge; done *= 2) {
    Exprs shuffled;
    for (int i = 0; i < edge / 2; ++i) {
      const Expr zipped = zip(vectors[i], vectors[i + (edge / 2)]);
      shuffled.insert(shuffled.end(), {pin(part(zipped, 0, edge)), pin(part(zipped, edge, edge))});
    }
    vectors = std::move(shuffled);
  }
  return vectors;
}

void copy_square(const Tensor& from, const Tensor& to, int edge) {
  loops::Builder& b = *from.base.builder;
  const loops::Type type{from.dtype == DType::Bool ? DType::UInt8 : storage_type(from.dtype), edge};
  Exprs columns;
  for (int i = 0; i < edge; ++i) {
    columns.push_back(b.load(type, offset(from.base, from.strides.back() * i)));
  }
  const Exprs rows = turn_square(std::move(columns));
  for (int i = 0; i < edge; ++i) {
    b.store(offset(to.base, to.strides.end()[-2] * i), rows[i]);
  }
}

/// The edge of the squares in which the kernel can copy, or 0.
int square_edge(const Frame& frame, const plan::Kernel& kernel) {
  const plan::View& output = kernel.outputs[0];
  const int edge = std::min(frame.lanes_of(output.dtype), kLargestSquare);
  const bool suits =
      kernel.epilogue.terms.size() == 1 && output.has_dense_rows() &&
      kernel.epilogue.loads[0].encoding == plan::Encoding() && frame.target.vector_bytes >= 16 &&
      output.shape.back().bounds().upper >= edge && output.shape.end()[-2].bounds().upper >= edge;
  return suits ? edge : 0;
}

}  // namespace

void generate_transpose(Frame& frame, const plan::Kernel& kernel) {
  loops::Builder& b = frame.b;
  const Sink sink(frame, kernel);
  const int edge = square_edge(frame, kernel);
  const Tensor from = edge > 0 ? frame.bind(kernel.epilogue.loads[0]) : Tensor();
  const Tensor to = edge > 0 ? frame.bind(kernel.outputs[0]) : Tensor();

  Shape tasks = kernel.outputs[0].shape;
  const Dim rows = tasks.end()[-2];
  const Dim columns = tasks.back();
  // A block of few rows is wider, and one of few columns taller.
  const int64_t tallest = std::clamp<int64_t>(rows.bounds().upper, 1, kWidestBlock);
  const int64_t width = std::clamp<int64_t>(columns.bounds().upper, 1,
                                            round_up(kBlockElements / tallest, kWidestBlock));
  const int64_t height = round_up(kBlockElements / width, kWidestBlock);
  tasks.end()[-2] = ceil_div(rows, height);
  tasks.back() = ceil_div(columns, width);
  frame.for_each_task(tasks, [&](Exprs corner) {
    const auto extent = [&](Expr& start, const Dim& all, int64_t block) {
      const bool is_alone = provably_at_most(all, block);
      start = is_alone ? b.index(0) : start * block;
      const Expr rest = is_alone ? frame.dim(all) : minimum(frame.dim(all) - start, block);
      return floor_mod(all, block) == 0 ? b.index(block) : rest;
    };
    const Expr row_count = extent(corner.end()[-2], rows, height);
    const Expr column_count = extent(corner.back(), columns, width);
    const auto at = [&](Expr row, Expr column) {
      return joined(Exprs(corner.size() - 2, b.index(0)), {row, column});
    };
    const Sink block = sink.from(corner);
    const auto by_vectors = [&] {
      frame.for_each_vector(
          b.index(0), column_count, sink.best_lanes(), [&](Expr column, const Lanes& lanes) {
            b.loop(row_count, [&](Expr row) { block.store(at(row, column), lanes); });
          });
    };
    // The last squares overlap those before them.
    const auto by_squares = [&] {
      b.loop(0, row_count, edge, [&](Expr row) {
        b.loop(0, column_count, edge, [&](Expr column) {
          const Exprs place =
              at(minimum(row, row_count - edge), minimum(column, column_count - edge));
          copy_square(from.from(corner).from(place), to.from(corner).from(place), edge);
        });
      });
    };
    b.branch(edge > 0 ? minimum(row_count, column_count) >= edge : b.boolean(false), by_squares,
             by_vectors);
  });
}

}  // namespace kiln::kernels

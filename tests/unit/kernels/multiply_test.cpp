// Every row of the table of multiply instructions, through the packing and the inner loop that all
// products share.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "guarded_program.h"
#include "kernels/tiles/multiply_tile.h"
#include "kernels/tiles/tile_unit.h"
#include "plan/tile/pack_weights.h"
#include "support/integers.h"
#include "target/find_target.h"

namespace kiln {
namespace {

using loops::Expr;

struct Size {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool is_paired = false;
};

/// Tiles are always whole.
std::vector<Size> tile_sizes(const Multiply& multiply) {
  std::vector<Size> sizes;
  for (const int64_t rows : {1, 2}) {
    for (const int64_t columns : {1, 2}) {
      sizes.push_back({rows * multiply.tile, columns * multiply.lanes,
                       (rows + columns - 1) * multiply.tile * multiply.depth});
    }
  }
  return sizes;
}

/// Just short of, at and just past a whole instruction, a whole vector and an unrolled loop.
std::vector<Size> awkward_sizes(const Multiply& multiply) {
  const int64_t lanes = multiply.lanes;
  const int64_t step = multiply.depth;
  std::vector<Size> sizes;
  for (const int64_t depth :
       {int64_t{1}, step + 1, (4 * step) - 1, 8 * step, (13 * step) + 1, 23 * step}) {
    for (const int64_t columns : {int64_t{1}, lanes - 1, lanes, lanes + 1, (3 * lanes) - 1}) {
      sizes.push_back({1 + (std::ssize(sizes) % 7), columns, depth});
    }
  }
  if (multiply.has_short_sums()) {
    // Rows of narrow products are whole words, which a Cortex-M0+ cannot load from elsewhere.
    const bool is_strict = multiply.example == "cortex-m0plus";
    std::erase_if(sizes, [&](const Size& size) {
      return size.depth > 16 || (is_strict && size.depth % step != 0);
    });
  } else if (multiply.architecture == Architecture::X86 && multiply.types.left != DType::BFloat16) {
    for (const int64_t depth : {int64_t{1}, 2 * step, (8 * step) + 1}) {
      for (const int64_t columns : {lanes / 2, lanes, lanes + 1}) {
        sizes.push_back({1 + (std::ssize(sizes) % 4), columns, depth, true});
      }
    }
  }
  return sizes;
}

void generate_on_tiles(kernels::Frame& frame, const Multiply& multiply, const Size& size, Expr left,
                       Expr right, Expr output) {
  const kernels::TileUnit unit(frame, multiply);
  unit.multiply({.row_tiles = static_cast<int>(size.rows / multiply.tile),
                 .column_tiles = static_cast<int>(size.columns / multiply.lanes),
                 .steps = size.depth / multiply.depth / multiply.tile,
                 .a = left,
                 .a_stride = size.depth * size_of(multiply.types.left),
                 .b = right,
                 .sums = output,
                 .sums_stride = size.columns * size_of(multiply.types.sums)});
  unit.release();
}

void generate_product(kernels::Frame& frame, const Multiply& multiply, const Size& size, Expr left,
                      Expr right, Expr output) {
  loops::Builder& b = frame.b;
  const int64_t split = size.is_paired ? 2 : 1;
  const int64_t vectors = ceil_div(size.columns, multiply.lanes / split);
  kernels::TileProduct product{
      .multiply = multiply,
      .is_paired = size.is_paired,
      .ends_alone = size.is_paired && multiply.depth == 1 && size.depth % 2 == 1,
      .depth = {{b.index(ceil_div(size.depth, split * multiply.depth)),
                 b.index(split * multiply.left_bytes()),
                 b.index(vectors * multiply.right_bytes())}},
      .a = left,
      .b = right,
      .readable = loops::Exprs(vectors)};
  for (int64_t row = 0; row < size.rows; ++row) {
    product.rows.push_back(b.index(row * size.depth * size_of(multiply.types.left)));
  }
  const std::vector<loops::Exprs> sums = multiply_tile(frame, product);
  for (int64_t row = 0; row < size.rows; ++row) {
    for (int64_t column = 0; column < size.columns; column += multiply.lanes) {
      b.store(offset(output, ((row * size.columns) + column) * size_of(multiply.types.sums)),
              sums[row][column / multiply.lanes], b.index(size.columns - column));
    }
  }
}

loops::Module generate_products(const Multiply& multiply, const Target& target,
                                const std::vector<Size>& sizes) {
  loops::Module module{{{"products"}}};
  std::vector<std::string> messages;
  kernels::Frame frame(module.functions[0], target, messages);
  const Expr number = frame.b.parameter(loops::kIndex);
  const Expr left = frame.b.parameter(loops::kPointer);
  const Expr right = frame.b.parameter(loops::kPointer);
  const Expr output = frame.b.parameter(loops::kPointer);
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto generate = multiply.tile > 1 ? generate_on_tiles : generate_product;
    frame.b.when(equal(number, i),
                 [&] { generate(frame, multiply, sizes[i], left, right, output); });
  }
  return module;
}

/// Whole numbers, so that sums of floats are exact too. Half of them are at an end of their range,
/// where an instruction that saturates would show it. 16-bit operands are differences of bytes.
Array draw(DType dtype, int64_t count, std::mt19937& generator) {
  const int highest = dtype == DType::Int8 ? 127 : 255;
  const int lowest = size_of(dtype) == 1 ? highest - 255 : -255;
  Array array(dtype, {count});
  for (int64_t i = 0; i < count; ++i) {
    const int any = lowest + static_cast<int>(generator() % (highest - lowest + 1));
    const int end = generator() % 2 == 0 ? lowest : highest;
    array.set_double(i, generator() % 2 == 0 ? any : end);
  }
  return array;
}

std::vector<double> multiply_plainly(const Array& left, const Array& right, const Size& size) {
  std::vector<double> sums(size.rows * size.columns);
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    for (int64_t k = 0; k < size.depth; ++k) {
      sums[i] += left.double_at((i / size.columns * size.depth) + k) *
                 right.double_at((k * size.columns) + (i % size.columns));
    }
  }
  return sums;
}

class MultiplyTest : public testing::TestWithParam<size_t> {};

TEST_P(MultiplyTest, AgreesWithAPlainLoop) {
  const Multiply& multiply = multiply_instructions()[GetParam()];
  const Target target =
      multiply.example.empty() ? portable_target() : find_target(std::string(multiply.example));
  const DType weights = multiply.types.right;
  const bool is_on_tiles = multiply.tile > 1;
  const Multiply* on_vectors =
      multiply.has_short_sums() ? &target.narrow_multiply() : target.find_multiply(weights);
  ASSERT_EQ(is_on_tiles ? target.find_tile_multiply(weights) : on_vectors, &multiply);

  const std::vector<Size> sizes = is_on_tiles ? tile_sizes(multiply) : awkward_sizes(multiply);
  EXPECT_EQ(multiply.mnemonic.empty(), target.platform == &kPortableC);
  const std::string code = disassemble(generate_products(multiply, target, sizes), target);
  EXPECT_NE(code.find(multiply.mnemonic), std::string::npos);

  const Target runnable =
      can_run(target) ? target : find_target("model:" + std::string(multiply.example));
  const GuardedProgram program(generate_products(multiply, runnable, sizes), runnable);
  std::printf("ran %s\n", runnable.is_modelled() ? "on the software model" : "as it is");

  std::mt19937 generator(1);
  std::vector<GuardedProgram::Call> calls;
  std::vector<std::vector<double>> expected;
  for (const Size& size : sizes) {
    // The last step of the last row may read past it.
    const int64_t split = size.is_paired ? 2 : 1;
    const int64_t step = multiply.depth > 1 ? split * multiply.depth : 1;
    const int64_t count = ((size.rows - 1) * size.depth) + round_up(size.depth, step);
    const Array left = draw(multiply.types.left, count, generator);
    Array right = draw(multiply.types.right, size.depth * size.columns, generator);
    for (int64_t i = 0; multiply.has_short_sums() && i < right.size(); ++i) {
      right.set_integer(i, right.integer_at(i) >> 4);
    }
    const plan::Packing packing{.runs = 1,
                                .run = size.depth,
                                .dot_width = split * multiply.depth,
                                .columns = size.columns,
                                .depth_stride = size.columns,
                                .column_stride = 1,
                                .panel = round_up(size.columns, multiply.lanes),
                                .lanes = multiply.lanes / split};
    calls.push_back({std::ssize(calls), left, plan::pack_weights(right, {0}, packing),
                     Array(multiply.types.sums, {size.rows, size.columns})});
    expected.push_back(multiply_plainly(left, right, size));
  }
  program.run(calls);
  for (size_t i = 0; i < sizes.size(); ++i) {
    for (int64_t at = 0; at < calls[i].output.size(); ++at) {
      ASSERT_EQ(calls[i].output.double_at(at), expected[i][at])
          << "element " << at << " of " << sizes[i].rows << "x" << sizes[i].columns << ", depth "
          << sizes[i].depth;
    }
  }
}

/// As the measuring of peaks uses it, with a whole vector of weights.
TEST(MultiplyOnceTest, GivesTheInstructionOfEachRowOnVectors) {
  for (const Multiply& multiply : multiply_instructions()) {
    if (multiply.tile > 1 || multiply.example.empty() || multiply.form == Multiply::Form::Columns) {
      continue;
    }
    loops::Module module{{{"once"}}};
    loops::Builder b(module.functions[0]);
    const Expr memory = b.parameter(loops::kPointer);
    const Expr sums = b.load({multiply.types.sums, multiply.lanes}, memory);
    const Expr weights =
        b.load({kernels::storage_type(multiply.types.right), multiply.lanes * multiply.depth},
               b.parameter(loops::kPointer));
    b.store(memory, kernels::multiply_once(multiply, sums, sums, weights));
    const std::string code = disassemble(module, find_target(std::string(multiply.example)));
    EXPECT_NE(code.find(multiply.mnemonic), std::string::npos) << multiply.name;
  }
}

std::string name_of_row(const testing::TestParamInfo<size_t>& row) {
  std::string name(multiply_instructions()[row.param].name);
  std::ranges::replace_if(name, [](char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Table, MultiplyTest,
                         testing::Range<size_t>(0, multiply_instructions().size()), name_of_row);

}  // namespace
}  // namespace kiln

#include "loops/builder.h"

#include <gtest/gtest.h>

#include "loops/printer.h"

namespace kiln::loops {
namespace {

struct BuilderTest : testing::Test {
  std::string text() const { return "\n" + to_string(module); }

  Module module{{{"f"}}};
  Builder b{module.functions[0]};
  Expr memory = b.parameter(kPointer);
  Expr count = b.parameter(kIndex);
};

TEST_F(BuilderTest, FoldsArithmeticOnIndices) {
  EXPECT_EQ(((b.index(3) * 4) - 2).constant(), 10);
  EXPECT_EQ((count * 0).constant(), 0);
  EXPECT_EQ(((count * 1) + 0).id, count.id);
  EXPECT_EQ(offset(memory, 0).id, memory.id);
  EXPECT_TRUE(module.functions[0].body.empty());
}

TEST_F(BuilderTest, KeepsFloatArithmeticThatANanWouldShow) {
  const Expr x = b.load({DType::Float32}, memory);
  EXPECT_EQ(b.instruction(x * 0).opcode, Opcode::Mul);
}

TEST_F(BuilderTest, DropsControlFlowThatIsDecided) {
  const auto mark = [&](Expr i) { b.store(memory, i); };
  b.loop(0, mark);
  b.loop(5, 6, 1, mark);
  b.when(b.index(2) < 1, [&] { mark(count); });
  b.loop(count, mark);
  EXPECT_EQ(text(), R"(
function f(%0: pointer, %1: int64) {
  store %0, 5
  %11: int64 = loop[1] 0, %1 {
    store %0, %11
  }
}

)");
}

TEST_F(BuilderTest, TouchesOnlyTheLanesThatExist) {
  const Type vector{DType::Float32, 4};
  b.store(memory, b.load(vector, memory, b.index(9)), b.index(3));
  b.store(memory, b.load(vector, memory, b.index(0)), count);
  b.store(memory, b.make(vector, 1), b.index(-1));
  EXPECT_EQ(text(), R"(
function f(%0: pointer, %1: int64) {
  %3: float32x4 = load %0
  store %0, %3, 3
  store %0, 0, %1
}

)");
}

}  // namespace
}  // namespace kiln::loops

#include "plan_test.h"

namespace kiln::plan {
namespace {

struct LegalizeTest : PlanTest {
  /// Gives the ops as "before => after". A product shows the types of its operands.
  std::string legalized(Value output, const std::string& target = "x86-64-v3") {
    set_outputs({output});
    options.target = find_target(target);
    return describe(graph) + " => " + describe(legalize(graph, options));
  }

  Value byte_product() {
    const Value x = quantized(input(random({4, 8}, DType::Int8)), 3);
    return b.matmul(x, quantized(weights({8, 6}, DType::Int8), 0));
  }

  static std::string describe(const Graph& graph) {
    std::string text;
    for_each_node(graph.body, [&](const Node& node) {
      if (!node.is<op::Parameter>() && !node.is<op::Constant>()) {
        text += (text.empty() ? "" : " ") + op_name(node.op);
      }
      if (node.is<op::MatMul>() || node.is<op::Conv>()) {
        text += fmt::format("({},{})", name_of(node.inputs[0].dtype()),
                            name_of(node.inputs[1].dtype()));
      }
    });
    return text;
  }
};

TEST_F(LegalizeTest, ProductsOfBytesTakeTheTypesOfTheTargetsInstruction) {
  const Value sums = byte_product();
  EXPECT_EQ(legalized(sums, "aarch64+dotprod"),
            "bitcast matmul(int8,int8) => matmul(int8,int8) add");
  EXPECT_EQ(legalized(sums, "aarch64"),
            "bitcast matmul(int8,int8) => cast sub matmul(int16,int16)");
  EXPECT_EQ(legalized(sums, "cascadelake"),
            "bitcast matmul(int8,int8) => cast add matmul(uint8,int8) add");
}

TEST_F(LegalizeTest, PaddingComesOutOfAConvolution) {
  EXPECT_EQ(legalized(convolve(image({1, 4, 4, 2}), 3, 5)),
            "conv(float32,float32) => pad conv(float32,float32)");
}

TEST_F(LegalizeTest, AMeanIsASumAndADivision) {
  EXPECT_EQ(legalized(b.reduce(Combiner::Mean, image({4, 3}), {1}, false)),
            "reduce reshape => reduce div reshape");
}

TEST_F(LegalizeTest, HalfFloatsAreMultipliedInFloat32) {
  const Value x = input(random({4, 8}, DType::Float16));
  EXPECT_EQ(legalized(b.matmul(x, weights({8, 6}, DType::Float16))),
            "matmul(float16,float16) => cast matmul(float32,float32) cast");
}

}  // namespace
}  // namespace kiln::plan

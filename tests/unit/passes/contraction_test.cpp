#include <limits>

#include "passes/convolve_before_spreading.h"
#include "passes/fold_padding.h"
#include "passes/fold_scales_into_weights.h"
#include "passes/fold_transposes_into_matmul.h"
#include "passes/hoist_elementwise.h"
#include "passes/optimize.h"
#include "passes/pass_test.h"

namespace kiln {
namespace {

struct ContractionTest : PassTest {
  Value image(DType dtype = DType::Float32) { return input(random({2, 6, 6, 3}, dtype), {0}); }
  Value conv(Value x) {
    const Value filter = weights({2, 2, 3, 4}, x.dtype());
    return b.conv(x, is_float(x.dtype()) ? filter : quantized(filter, 1), {{2}, {2}});
  }
  Value pad(Value x, Value fill = {}) { return b.pad(x, {0, 1, 0, 0}, {0, 1, 1, 0}, fill); }
};
using Scales = ContractionTest;
using Padding = ContractionTest;
using MatMulOperands = ContractionTest;
using Hoisting = ContractionTest;
using Shuffles = ContractionTest;

struct Spreading : PassTest {
  Value image(int64_t size, int64_t channels) { return input(random({2, size, size, channels})); }
  Value pointwise(Value x, int64_t size = 1) {
    return b.conv(x, weights({size, size, x.dim(3).value(), 4}), {{size}, {size}});
  }
  Value resized(Value x) { return b.resize(x, {ResizeKind::Bilinear, 6, 6, true, false}); }
};

TEST_F(Spreading, APixelIsConvolvedOnce) {
  const Value spread = b.broadcast(image(1, 2), {2, 6, 6, 2});
  const Value joined = b.concat({resized(image(1, 5)), image(6, 3), spread}, 3);
  EXPECT_EQ(rewrite(convolve_before_spreading, {pointwise(joined)}),
            "broadcast resize concat conv => resize conv conv add conv add");
}

TEST_F(Spreading, LargerImagesAndWindowsStay) {
  const Value larger = pointwise(b.concat({resized(image(2, 5)), image(6, 3)}, 3));
  const Value wide = pointwise(b.concat({resized(image(1, 5)), image(6, 3)}, 3), 3);
  EXPECT_EQ(rewrite(convolve_before_spreading, {larger, wide}),
            "resize concat conv resize concat conv => resize concat conv resize concat conv");
}

TEST_F(Scales, BatchNormFoldsAcrossABias) {
  const Value centred = b.sub(b.add(conv(image()), weights({4})), weights({4}));
  const Value scaled = b.mul(weights({1, 1, 1, 4}), b.div(centred, 3));
  EXPECT_EQ(rewrite(fold_scales_into_weights, {b.add(scaled, weights({4}))}),
            "conv add sub div mul add => conv add");
}

TEST_F(Scales, StayAfterAResultWithOtherReaders) {
  const Value x = conv(image());
  EXPECT_EQ(rewrite(fold_scales_into_weights, {b.mul(x, 2), x}), "conv mul => conv mul");
}

TEST_F(Scales, StayUnlessFiniteAndPerChannel) {
  const Value infinite = b.mul(conv(image()), std::numeric_limits<double>::infinity());
  const Value per_row = b.mul(b.matmul(input(random({3, 2})), weights({2, 3})), weights({3, 1}));
  EXPECT_EQ(rewrite(fold_scales_into_weights, {infinite, per_row}),
            "conv mul matmul mul => conv mul matmul mul");
}

TEST_F(Padding, OfZerosJoinsTheConvolution) {
  EXPECT_EQ(rewrite(fold_padding, {conv(pad(image()))}), "pad conv => conv");
}

TEST_F(Padding, JoinsAOneDimensionalConvolutionSpelledInTwo) {
  const Value x = b.expand_dims(b.pad(input(random({2, 5, 3}), {1}), {0, 2, 0}, {0, 0, 0}), 1);
  EXPECT_EQ(rewrite(fold_padding, {b.conv(x, weights({1, 3, 3, 4}), {{}, {3}})}),
            "pad reshape conv => reshape conv");
}

TEST_F(Padding, WithOtherReadersStays) {
  const Value x = pad(image());
  EXPECT_EQ(rewrite(fold_padding, {conv(x), conv(x)}), "pad conv conv => pad conv conv");
}

TEST_F(Padding, OfChannelsStays) {
  const Value x = b.pad(input(random({1, 4, 4, 2})), {0, 1, 1, 0}, {0, 0, 0, 1});
  EXPECT_EQ(rewrite(fold_padding, {conv(x)}), "pad conv => pad conv");
}

TEST_F(Padding, OfAQuantizedTensorMustBeItsZeroPoint) {
  const Value x = quantized(image(DType::Int8), 7);
  const Value by_zero_point = conv(pad(x));
  EXPECT_EQ(rewrite(fold_padding, {by_zero_point, conv(pad(x, b.scalar_like(x, 0)))}),
            "bitcast pad conv pad conv => bitcast conv pad conv");
}

TEST_F(Padding, JoinsAMaxPoolOnlyAfterARelu) {
  const Value x = image();
  const Value rectified = b.pool(Combiner::Max, pad(relu(x)), {{3, 2}, {3, 2}});
  EXPECT_EQ(rewrite(fold_padding, {rectified, b.pool(Combiner::Max, pad(x), {{3, 2}, {3, 2}})}),
            "max pad pool pad pool => max pool pad pool");
}

TEST_F(MatMulOperands, NeedNoCopy) {
  const Value x = b.transpose(input(random({2, 3, 4})), {0, 2, 1});
  EXPECT_EQ(rewrite(fold_transposes_into_matmul, {b.matmul(x, weights({5, 3}), false, true)}),
            "transpose matmul => matmul");
  EXPECT_EQ(*graph.body.results[0].node->as<op::MatMul>(), (op::MatMul{true, false}));
}

TEST_F(Hoisting, JoinsBiasActivationAndShortcutToADenseLayer) {
  const Value x = input(random({2, 5, 2, 3}), {0});
  const Value product = b.matmul(b.reshape(x, {x.dim(0) * 5, 6}), weights({6, 6}));
  const Value biased = b.add(b.reshape(product, x.shape()), weights({3}));
  const Value swish = b.mul(biased, b.unary(UnaryKind::Sigmoid, biased));
  EXPECT_EQ(rewrite(hoist_elementwise, {b.add(x, swish)}),
            "reshape matmul reshape add sigmoid mul add => "
            "reshape matmul add sigmoid mul reshape add reshape");
}

TEST_F(Hoisting, DoesNotCrossTheSliceOfOneGate) {
  const Value gates = b.matmul(input(random({2, 2, 3})), weights({3, 8}));
  EXPECT_EQ(rewrite(hoist_elementwise, {relu(b.slice_axis(gates, 2, 2, 2))}),
            "matmul slice max => matmul slice max");
}

TEST_F(Shuffles, FollowTheActivationOfATransposedConvolution) {
  const Window window{{4, 2, 1, 1}, {4, 2, 1, 1}};
  const Value x = b.conv_transpose(image(), weights({4, 4, 3, 5}), window, {12, 12});
  EXPECT_EQ(rewrite(optimize, {relu(b.add(b.mul(x, weights({5})), weights({5})))}),
            "conv_transpose mul add max => conv add max reshape transpose reshape slice");
}

TEST_F(Shuffles, OfATransposedConvolutionMultiplyOnlyByItsOwnTaps) {
  Array pixels = random({1, 5, 5, 2});
  pixels.set_double(24, std::numeric_limits<double>::infinity());
  const Value x = input(pixels);
  Values results;
  for (const int64_t size : {1, 2, 3, 5}) {
    for (const int64_t stride : {1, 2, 3, 4}) {
      for (const int64_t dilation : {1, 2, 3}) {
        const Window window{{size, stride, dilation, 1}, {3, 2}};
        results.push_back(b.conv_transpose(x, weights({size, 3, 2, 3}), window, {14, 11}));
      }
    }
  }
  const std::string ops = rewrite(optimize, results);
  EXPECT_EQ(ops.find("conv_transpose", ops.find("=>")), std::string::npos);
}

TEST_F(Shuffles, AroundAConvolutionBecomeItsDilation) {
  const Value padded = b.pad(image(), {0, 1, 2, 0}, {0, 1, 1, 0});
  const Dim& batch = padded.dim(0);
  const Value split = b.transpose(b.reshape(padded, {batch, 4, 2, 3, 3, 3}), {2, 4, 0, 1, 3, 5});
  const Value biased = b.add(conv(b.reshape(split, {batch * 6, 4, 3, 3})), weights({4}));
  const Value merged = b.transpose(b.reshape(biased, {2, 3, batch, 3, 2, 4}), {2, 3, 0, 4, 1, 5});
  EXPECT_EQ(rewrite(optimize, {b.reshape(merged, {batch, 6, 6, 4})}),
            "pad reshape transpose reshape conv add reshape transpose reshape => conv add");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "dilation=2 pad=[1,1]) (size=2 stride=1 dilation=3",
                      to_string(graph));
}

}  // namespace
}  // namespace kiln

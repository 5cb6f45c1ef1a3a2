// Each stage after legalising, as the printed steps before and after it.

#include "plan/memory/elide_copies.h"
#include "plan/memory/narrow_weights.h"
#include "plan/memory/order_steps.h"
#include "plan/memory/place_buffers.h"
#include "plan/memory/use_state_in_place.h"
#include "plan/sweep/fuse_attention.h"
#include "plan/sweep/run_in_bands.h"
#include "plan/tile/tile.h"
#include "plan_test.h"

namespace kiln::plan {
namespace {

TEST_F(PlanTest, ScheduleFusesElementwiseOpsIntoAProduct) {
  start({relu(b.add(b.matmul(image({4, 8}), weights({8, 6})), weights({6})))});
  EXPECT_EQ(ops(), "matmul add max");
  EXPECT_EQ(steps(), R"(
matmul @0:float32[4,8] @2:float32[8,6] | add max @3:float32[4,6]*[0,1] -> @1:float32[4,6]
)");
}

TEST_F(PlanTest, ScheduleComputesThePartsOfAConcatenationInPlace) {
  const Value x = image({2, 3});
  start({b.concat({relu(x), b.mul(x, x)}, 1)});
  EXPECT_EQ(steps(), R"(
map | max @0:float32[2,3] -> @1:float32[2,3]*[6,1]
map | mul @0:float32[2,3] -> @1+12:float32[2,3]*[6,1]
)");
}

TEST_F(PlanTest, ScheduleMakesPaddingTheHaloOfItsProducer) {
  start({convolve(relu(image({1, 4, 4, 2})), 3, 5)});
  EXPECT_EQ(steps(), R"(
map | max @0:float32[1,4,4,2] -> @2+56:float32[1,4,4,2]*[72,12,2,1]
fill @5:float32[] | -> @2:float32[1,1,6,2] @2+240:float32[1,1,6,2] @2+48:float32[1,4,1,2]*[72,12,2,1] @2+88:float32[1,4,1,2]*[72,12,2,1]
conv @2:float32[1,6,6,2] @4:float32[3,3,2,5] | -> @1:float32[1,4,4,5]
)");
}

TEST_F(PlanTest, OrderStepsFinishesOneWideBranchBeforeTheNext) {
  const Value x = image({8, 2});
  const Value first = b.matmul(x, weights({2, 64}));
  const Value second = b.matmul(x, weights({2, 64}));
  const Value narrow = b.matmul(first, weights({64, 2}));
  options.favours_size = true;
  start({b.add(narrow, b.matmul(second, weights({64, 2})))});
  EXPECT_EQ(steps(), R"(
matmul @0:float32[8,2] @2:float32[2,64] | -> @3:float32[8,64]
matmul @0:float32[8,2] @4:float32[2,64] | -> @5:float32[8,64]
matmul @3:float32[8,64] @6:float32[64,2] | -> @7:float32[8,2]
matmul @5:float32[8,64] @8:float32[64,2] | add @7:float32[8,2] -> @1:float32[8,2]
)");
  order_steps(plan, options);
  EXPECT_EQ(steps(), R"(
matmul @0:float32[8,2] @2:float32[2,64] | -> @3:float32[8,64]
matmul @3:float32[8,64] @6:float32[64,2] | -> @7:float32[8,2]
matmul @0:float32[8,2] @4:float32[2,64] | -> @5:float32[8,64]
matmul @5:float32[8,64] @8:float32[64,2] | add @7:float32[8,2] -> @1:float32[8,2]
)");
}

TEST_F(PlanTest, RunInBandsInterleavesLayersWhoseTensorWouldLeaveTheCache) {
  start({convolve(convolve(image({1, 64, 64, 4}), 1, 96), 1, 4)});
  EXPECT_EQ(steps(), R"(
conv @0:float32[1,64,64,4] @2:float32[1,1,4,96] | -> @3:float32[1,64,64,96]
conv @3:float32[1,64,64,96] @4:float32[1,1,96,4] | -> @1:float32[1,64,64,4]
)");
  options.choices.parallel = 0;
  run_in_bands(plan, options);
  EXPECT_EQ(steps(), R"(
for image0 below 1
  for band1 below 5
    [row2,rows3] = [13*band1,-13*band1+min(13*band1+13,64)]
    conv @0+1024*row2:float32[1,rows3,64,4] @2:float32[1,1,4,96] | -> @3+-319488*band1+24576*row2:float32[1,rows3,64,96]
    [row4,rows5] = [13*band1,-13*band1+min(13*band1+13,64)]
    conv @3+-319488*band1+24576*row4:float32[1,rows5,64,96] @4:float32[1,1,96,4] | -> @1+1024*row4:float32[1,rows5,64,4]
)");
}

TEST_F(PlanTest, RunInBandsGivesEachThreadItsOwnWindows) {
  start({convolve(convolve(image({1, 64, 64, 4}), 1, 96), 1, 4)});
  run_in_bands(plan, options);
  EXPECT_TRUE(steps().starts_with("\nshare 64 as begin1 to end2\n")) << steps();
  EXPECT_EQ(plan.buffers[3].kind, Buffer::Kind::Private);
}

TEST_F(PlanTest, FuseAttentionMakesOneKernel) {
  const Value queries = image({512, 8});
  const Value shares = b.softmax(b.mul(b.matmul(queries, image({8, 512})), 0.5));
  start({b.matmul(shares, image({512, 8}))});
  fuse_attention(plan, options);
  EXPECT_EQ(steps(), R"(
attention @0:float32[512,8] @1:float32[8,512] @2:float32[512,8] mul | -> @3:float32[512,8]
)");
}

TEST_F(PlanTest, RunInBandsLeavesLayersThatFitTheCache) {
  start({convolve(convolve(image({1, 8, 8, 4}), 1, 96), 1, 4)});
  const std::string before = steps();
  run_in_bands(plan, options);
  EXPECT_EQ(steps(), before);
}

TEST_F(PlanTest, FuseAttentionHoldsTheScoresOfOneBlock) {
  const Value queries = image({512, 8});
  const Value scores = b.matmul(queries, image({8, 512}));
  const Value shares = b.softmax(scores);
  start({b.matmul(shares, image({512, 8}))});
  EXPECT_EQ(steps(), R"(
matmul @0:float32[512,8] @1:float32[8,512] | -> @4:float32[512,512]
softmax @4:float32[512,512] | -> @5:float32[512,512]
matmul @5:float32[512,512] @2:float32[512,8] | -> @3:float32[512,8]
)");
  options.favours_size = true;
  fuse_attention(plan, options);
  EXPECT_EQ(steps(), R"(
for block0 below 8
  matmul @0+2048*block0:float32[64,8] @1:float32[8,512] | -> @4:float32[64,512]
  softmax @4:float32[64,512] | -> @5:float32[64,512]
  matmul @5:float32[64,512] @2:float32[512,8] | -> @3+2048*block0:float32[64,8]
)");
}

TEST_F(PlanTest, ElideCopiesUpdatesInPlace) {
  const Value whole = relu(image({6}));
  start({relu(b.update_slice(whole, image({2}), {3}))});
  EXPECT_EQ(steps(), R"(
map | max @0:float32[6] -> @4:float32[6]
copy | @4:float32[6] -> @5:float32[6]
copy | @1:float32[2] -> @5+12:float32[2]
map | max @5:float32[6] -> @2:float32[6]
)");
  elide_copies(plan, options);
  EXPECT_EQ(steps(), R"(
map | max @0:float32[6] -> @4:float32[6]
copy | @1:float32[2] -> @4+12:float32[2]
map | max @4:float32[6] -> @2:float32[6]
)");
}

TEST_F(PlanTest, ElideCopiesKeepsTheCopyOfWhatIsReadLater) {
  const Value whole = relu(image({6}));
  start({b.add(b.update_slice(whole, image({2}), {3}), whole)});
  const std::string before = steps();
  elide_copies(plan, options);
  EXPECT_EQ(steps(), before);
}

struct StateTest : PlanTest {
  /// The steps once copies are removed.
  std::string steps_in_place(const Values& outputs) {
    start(outputs);
    elide_copies(plan, options);
    use_state_in_place(plan);
    return steps();
  }
  Value updated(Value whole) { return b.update_slice(whole, image({2}), {3}); }

  int state = b.add_state("keys", Array(DType::Float32, {6}));
};

TEST_F(StateTest, IsChangedAndReadWhereItLies) {
  const Value keys = updated(b.read_state(state));
  b.write_state(state, keys);
  EXPECT_EQ(steps_in_place({relu(keys)}), R"(
copy | @1:float32[2] -> @0+12:float32[2]
map | max @0:float32[6] -> @2:float32[6]
)");
}

TEST_F(StateTest, IsCopiedIfItsOldValueIsNeededLater) {
  const Value old = b.read_state(state);
  b.write_state(state, image({6}));
  EXPECT_EQ(steps_in_place({relu(old)}), R"(
copy | @0:float32[6] -> @3:float32[6]
copy | @1:float32[6] -> @0:float32[6]
map | max @3:float32[6] -> @2:float32[6]
)");
}

TEST_F(StateTest, IsCopiedIfTheRunMayFailBeforeTheWrite) {
  const Value keys = updated(b.read_state(state));
  b.assert_all(input({}, {1}, DType::Bool), "refused");
  b.write_state(state, keys);
  EXPECT_TRUE(steps_in_place({relu(keys)}).starts_with("\ncopy | @0:float32[6] ->"));
}

TEST_F(StateTest, IsCopiedIfTheChangeIsNotWrittenBack) {
  const Value keys = updated(b.read_state(state));
  EXPECT_TRUE(steps_in_place({relu(keys)}).starts_with("\ncopy | @0:float32[6] ->"));
}

TEST_F(PlanTest, TileMergesAxesAndPacksWeights) {
  start({convolve(image({1, 6, 6, 5}), 1, 20)});
  EXPECT_EQ(steps(), R"(
conv @0:float32[1,6,6,5] @2:float32[1,1,5,20] | -> @1:float32[1,6,6,20]
)");
  tile(plan, options);
  EXPECT_EQ(steps(), R"(
conv tile=4x3 block=2 lines @0:float32[1,36,5] @3:float32[1,120] | -> @1:float32[1,36,20]
)");
}

TEST_F(PlanTest, TileTakesLargerTilesWhereThereAreMoreRegisters) {
  options.target = find_target("x86-64-v4");
  start({convolve(image({1, 6, 6, 5}), 1, 30)});
  tile(plan, options);
  EXPECT_EQ(steps(), R"(
conv tile=12x2 block=1 lines @0:float32[1,36,5] @3:float32[1,160] | -> @1:float32[1,36,30]
)");
}

TEST_F(PlanTest, TilePairsLanesWhereColumnsFillHalfAVector) {
  options.target = find_target("x86-64-v4");
  start({convolve(image({1, 6, 6, 64}), 1, 24)});
  tile(plan, options);
  EXPECT_EQ(steps(), R"(
conv tile=9x2 block=1 lines paired @0:float32[1,36,64] @3:float32[1,1536] | -> @1:float32[1,36,24]
)");
}

TEST_F(PlanTest, TileStagesOnlyProductsThatGainByIt) {
  options.target = find_target("sapphirerapids");
  start({b.matmul(image({128, 256}), weights({256, 256})),
         b.matmul(image({1, 256}), weights({256, 16}))});
  tile(plan, options);
  EXPECT_EQ(steps(), R"(
matmul_tiles parallel tile=32x2 block=1 @0:float32[1,128,256] @6:bfloat16[1,131072] | -> @2:float32[1,128,256]
matmul lines @1:float32[1,1,256] @7:float32[1,4096] | -> @3:float32[1,1,16]
)");
}

TEST_F(PlanTest, TileChoosesWinogradForAWideLayer) {
  const WindowAxis axis{.size = 3};
  start({b.conv(image({1, 18, 18, 32}), weights({3, 3, 32, 32}), {axis, axis})});
  EXPECT_EQ(steps(), R"(
conv @0:float32[1,18,18,32] @2:float32[3,3,32,32] | -> @1:float32[1,16,16,32]
)");
  tile(plan, options);
  EXPECT_EQ(steps(), R"(
winograd4 parallel tile=2x4 block=4 @0:float32[1,18,18,32] @3:float32[36864] @4:float32[5,32,32] | -> @1:float32[1,16,16,32]
)");
}

TEST_F(PlanTest, NarrowWeightsStoresSmallWholeNumbersInBytes) {
  start({b.matmul(image({1, 16}), b.cast(weights({16, 16}, DType::Int8), DType::Float32))});
  tile(plan, options);
  const auto weights_line = [&] {
    const std::string text = to_string(plan);
    return text.substr(text.rfind('@'));
  };
  EXPECT_EQ(weights_line(), "@3 weights at 0, 1024 bytes\n");
  options.favours_size = true;
  narrow_weights(plan, options);
  EXPECT_EQ(weights_line(), "@3 weights at 0, 256 bytes\n");
}

TEST_F(PlanTest, NarrowWeightsKeepsBytesForAProductOfOneRow) {
  const auto weight_bytes = [&](int64_t rows) {
    const Value x = quantized(input(random({rows, 32}, DType::Int8)), 0);
    start({b.matmul(x, quantized(weights({32, 16}, DType::Int8), 0))});
    tile(plan, options);
    narrow_weights(plan, options);
    return plan.buffers.back().bytes.value();
  };
  EXPECT_EQ(weight_bytes(1), 32 * 16);
  EXPECT_EQ(weight_bytes(12), 2 * 32 * 16);
}

TEST_F(PlanTest, PlaceBuffersSharesMemoryBetweenTemporariesThatNeverMeet) {
  Value x = image({4, 16});
  for (int layer = 0; layer < 4; ++layer) {
    x = b.softmax(x);
  }
  start({x});
  const auto buffers = [&] {
    const std::string text = to_string(plan);
    return text.substr(text.find("\n@"));
  };
  EXPECT_EQ(buffers(), R"(
@0 input at 0, 256 bytes
@1 output at 0, 256 bytes
@2 temporary at 0, 256 bytes
@3 temporary at 0, 256 bytes
@4 temporary at 0, 256 bytes
)");
  place_buffers(plan, options);
  EXPECT_EQ(buffers(), R"(
@0 input at 0, 256 bytes
@1 output at 0, 256 bytes
@2 temporary at 0, 256 bytes
@3 temporary at 256, 256 bytes
@4 temporary at 0, 256 bytes
)");
  // A cache line past the last may be read.
  EXPECT_EQ(plan.arena_bytes, 512 + 64);
}

}  // namespace
}  // namespace kiln::plan

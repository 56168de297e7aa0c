#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "gpu/layers.h"
#include "gpu/memory_meter.h"
#include "gpu/vulkan/hazards.h"
#include "tests/gpu/harness.h"

namespace parrotlet::test {
namespace {

using namespace gpu;

TEST(Comparison, FailsOnNanAndOnNothing) {
    EXPECT_TRUE(all_close(std::vector{1.0}, std::vector{1.0}, 0));
    EXPECT_FALSE(all_close(std::vector{NAN}, std::vector{1.0}, 1e9));
    EXPECT_FALSE(all_close(std::vector{NAN}, std::vector{NAN}, 1e9));
    EXPECT_FALSE(all_close(std::vector{1.0}, std::vector{INFINITY}, 1));
    EXPECT_FALSE(all_close(std::vector<float>{}, std::vector<float>{}, 1));
}

RC_GTEST_PROP(MemoryPlan, NeverOverlapsLivingTemporaries, ()) {
    std::vector<Lifetime> lifetimes(*rc::gen::inRange<size_t>(1, 60));
    for (Lifetime& lifetime : lifetimes) {
        lifetime.bytes = *rc::gen::inRange<size_t>(1, 5000);
        lifetime.first_step = *rc::gen::inRange<size_t>(0, 40);
        lifetime.last_step = lifetime.first_step + *rc::gen::inRange<size_t>(0, 15);
    }
    const size_t largest_buffer = tensor_alignment * *rc::gen::inRange<size_t>(20, 200);
    const MemoryPlan plan = plan_memory(lifetimes, largest_buffer);
    for (size_t a = 0; a < lifetimes.size(); ++a) {
        RC_ASSERT(plan.offsets[a] % tensor_alignment == 0U);
        RC_ASSERT(plan.offsets[a] + lifetimes[a].bytes <= plan.bytes);
        RC_ASSERT(plan.offsets[a] % largest_buffer + lifetimes[a].bytes <= largest_buffer);
        for (size_t b = 0; b < a; ++b) {
            const bool together =
                lifetimes[a].first_step <= lifetimes[b].last_step && lifetimes[b].first_step <= lifetimes[a].last_step;
            const bool overlap = plan.offsets[a] < plan.offsets[b] + lifetimes[b].bytes &&
                                 plan.offsets[b] < plan.offsets[a] + lifetimes[a].bytes;
            RC_ASSERT_FALSE(together && overlap);
        }
    }
}

TEST(MemoryPlan, AChainNeedsRoomForTwo) {
    std::vector<Lifetime> chain(100);
    for (size_t step = 0; step < chain.size(); ++step)
        chain[step] = {.bytes = 1024, .first_step = step, .last_step = step + 1};
    EXPECT_EQ(plan_memory(chain).bytes, 2048U);
}

TEST(Hazards, OnlyOverlapsWithAWriteNeedABarrier) {
    MemoryMeter device;
    const Tensor memory = device.allocate(4, 64);
    const auto row = [&](size_t index) { return memory.slice_rows(index, 1); };
    vulkan::Hazards hazards;
    EXPECT_FALSE(hazards.needs_barrier({.reads = {row(0)}, .writes = {row(1)}}));
    EXPECT_FALSE(hazards.needs_barrier({.reads = {row(0)}, .writes = {row(2)}}));
    EXPECT_TRUE(hazards.needs_barrier({.reads = {row(1)}, .writes = {row(3)}})) << "a read after a write";
    EXPECT_TRUE(hazards.needs_barrier({.writes = {row(1)}})) << "a write after a read";
    EXPECT_TRUE(hazards.needs_barrier({.writes = {row(1)}})) << "a write after a write";
}

/// Records two layers and a head, trains those named, and returns the program.
Program two_layers(Device& device, size_t rows, size_t vocabulary, const std::vector<size_t>& trained) {
    Program p;
    Gradients gradients(p);
    const std::vector<Tensor> weights{device.allocate(8, 8), device.allocate(8, 8), device.allocate(vocabulary, 8)};
    for (const size_t index : trained) gradients.train(weights[index], device.allocate(weights[index].rows, 8));
    const Tensor hidden =
        linear(p, linear(p, device.allocate(rows, 8), {.weight = weights[0]}), {.weight = weights[1]});
    const size_t body = p.ops().size();
    head_loss(
        p, device.info(), hidden, weights[2],
        {.targets = device.allocate(rows, 1), .weight = device.allocate(1, 1), .losses = device.allocate(rows, 1)},
        &gradients);
    gradients.walk_back(0, body);
    return p;
}

TEST(Gradients, FrozenWeightsCostNoOps) {
    MemoryMeter device;
    constexpr size_t forward = 4;
    EXPECT_EQ(two_layers(device, 4, 16, {0, 1, 2}).ops().size(), forward + 5);
    EXPECT_EQ(two_layers(device, 4, 16, {1}).ops().size(), forward + 2);
    EXPECT_EQ(two_layers(device, 4, 16, {2}).ops().size(), forward + 1);
}

TEST(Gradients, TheLogitsOfABatchNeverExistAtOnce) {
    MemoryMeter device;
    constexpr size_t rows = 8192;
    constexpr size_t vocabulary = 50000;
    device.compile(two_layers(device, rows, vocabulary, {0, 1, 2}));
    EXPECT_LT(device.bytes(), rows * vocabulary * sizeof(float) / 30);
}

TEST_P(Ops, AProgramRunsInSlicesAndAgain) {
    const gpu::Tensor one = dense({.rows = 1, .columns = 1, .values = {1}});
    const gpu::Tensor count = device().allocate(1, 1);
    Program p;
    for (int op = 0; op < 5; ++op) p.record(Matmul{.a = one, .b = one, .residual = count, .out = count});
    const auto executable = device().compile(p);
    int slices = 1;
    while (!executable->run_until(Clock::now())) ++slices;
    EXPECT_EQ(slices, device().info().kind == gpu::DeviceKind::cpu ? 5 : 1);
    executable->run();
    EXPECT_EQ(count.read().front(), 10);
}

TEST_P(Ops, WritesRunsAndLateReadsKeepTheirOrder) {
    const gpu::Tensor x = device().allocate(1, 20000);
    const gpu::Tensor y = device().allocate(1, x.columns);
    Program p;
    p.record(Copy{.x = x, .out = y});
    const auto copy = device().compile(p);
    std::vector<std::future<std::vector<float>>> readings;
    for (int step = 0; step < 50; ++step) {
        x.write(std::vector<float>(x.columns, -1));
        x.write(std::vector(x.columns, static_cast<float>(step)));
        copy->run();
        readings.push_back(y.read_later());
    }
    for (int step = 50; step-- > 0;) EXPECT_EQ(readings[step].get(), std::vector(x.columns, static_cast<float>(step)));
}

TEST_P(Ops, AProfileCountsAndTimesEachKernel) {
    const gpu::Tensor x = upload(random(64, 64));
    Program p(precision());
    linear(p, linear(p, x, {.weight = x}), {.weight = x});
    const auto profiler = std::make_shared<Profiler>();
    std::unique_ptr<Executable> timed;
    device().with_profiler(profiler, [&] { timed = device().compile(p); });
    for (int step = 0; step < 3; ++step) timed->run();
    device().compile(p)->run();
    const KernelCost cost = profiler->take(3).at("matmul AB'");
    EXPECT_DOUBLE_EQ(cost.runs, 2);
    EXPECT_DOUBLE_EQ(cost.flops, 4 * 64 * 64 * 64);
    EXPECT_GT(cost.seconds, 0);
}

}  // namespace
}  // namespace parrotlet::test

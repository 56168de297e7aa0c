#include "tests/gpu/harness.h"

namespace parrotlet::test {
namespace {

using gpu::StepState;

gpu::Tensor state_on(gpu::Device& device, const StepState& state) {
    gpu::Tensor tensor = device.allocate(1, StepState::columns);
    tensor.write(std::vector{state});
    return tensor;
}

TEST_P(Ops, GradientNormClipsAndUnscales) {
    const Matrix gradients = random(1, 2 * gpu::SumSquares::block + 37);
    double squares = 0;
    for (const double value : gradients.values) squares += value * value;
    const double norm = std::sqrt(squares) / 8;

    const gpu::Tensor sums = blank(1, 3, gpu::DataType::f32);
    run(gpu::SumSquares{.x = upload(gradients, gpu::DataType::f32), .sums = sums});
    for (const float largest : {1.0F, 1000.0F}) {
        const gpu::Tensor state = state_on(device(), {.loss_scale = 8, .updates = 5});
        run(gpu::JudgeStep{.sums = sums, .state = state, .largest_norm = largest});
        const StepState judged = state.read<StepState>().front();
        EXPECT_NEAR(judged.gradient_norm, norm, 1e-4);
        EXPECT_NEAR(judged.gradient_factor, std::min(largest / norm, 1.0) / 8, 1e-6);
        EXPECT_EQ(judged.updates, 6);
        EXPECT_EQ(judged.loss_scale, 8);
    }
}

TEST_P(Ops, LossScaleHalvesOnOverflowAndGrowsAfterCleanSteps) {
    const gpu::Tensor state = state_on(device(), {.loss_scale = 64, .clean_steps = 1});
    const auto judge = [&](double sum) {
        run(gpu::JudgeStep{
            .sums = dense({.rows = 1, .columns = 1, .values = {sum}}), .state = state, .growth_interval = 2});
        return state.read<StepState>().front();
    };
    EXPECT_EQ(judge(INFINITY).gradient_factor, 0);
    const StepState after_two = judge(NAN);
    EXPECT_EQ(after_two.gradient_factor, 0);
    EXPECT_EQ(after_two.loss_scale, 16);
    EXPECT_EQ(after_two.updates, 0);
    EXPECT_EQ(judge(1).loss_scale, 16);
    const StepState grown = judge(1);
    EXPECT_EQ(grown.loss_scale, 32);
    EXPECT_EQ(grown.gradient_factor, 1.0F / 16) << "the gradient was made with the old scale";
}

TEST_P(Ops, MergeRowsLeavesTheSumInTheFirst) {
    const Matrix x = random(3, 9001);
    const gpu::MergeRows op{upload(x, gpu::DataType::f32)};
    run(op);
    EXPECT_TRUE(holds(
        op.x, tabulate(3, x.columns, [&](size_t r, size_t c) { return r == 0 ? x(0, c) + x(1, c) + x(2, c) : 0; }), 0));
}

TEST_P(Ops, MomentumLooksAheadOrSkips) {
    constexpr auto f32 = gpu::DataType::f32;
    const Matrix gradients = random(1, 140001);
    const Matrix before = random(1, gradients.columns);
    const Matrix zeros{.rows = 1, .columns = gradients.columns};
    const auto mixed_with = [&](const Matrix& m) {
        return tabulate(1, m.columns, [&](size_t, size_t c) { return 0.75 * m(0, c) + 0.25 * gradients(0, c) / 2; });
    };
    const gpu::Momentum op{.state = state_on(device(), {.gradient_factor = 0.5F}),
                           .gradients = upload(gradients, f32),
                           .moments = upload(before, f32),
                           .out = blank(1, gradients.columns, f32),
                           .beta = 0.75F};
    run(op);
    EXPECT_TRUE(holds(op.out, mixed_with(mixed_with(before)), 1e-6));
    EXPECT_TRUE(holds(op.gradients, zeros, 0));

    op.state.write(std::vector{StepState{.gradient_factor = 0}});
    op.gradients.write(std::vector<float>(gradients.columns, NAN));
    run(op);
    EXPECT_TRUE(holds(op.moments, mixed_with(before), 1e-6));
    EXPECT_TRUE(holds(op.out, zeros, 0));
    EXPECT_TRUE(holds(op.gradients, zeros, 0));
}

TEST_P(Ops, RescaleGivesEachRowItsSizeAndLeavesZerosAlone) {
    // The second is more than the smallest binding.
    for (const auto& [rows, columns] : std::vector<std::pair<size_t, size_t>>{{3, 9001}, {2, 140001}}) {
        Matrix x = random(rows, columns);
        std::vector<double> sizes(rows, 1e-30);
        for (size_t c = 0; c < columns; ++c) x(1, c) = 0;
        for (size_t at = 0; at < x.values.size(); ++at)
            sizes[at / columns] = std::hypot(sizes[at / columns], x.values[at]);
        const gpu::Rescale op{.sums = blank(rows, gpu::divide_up(columns, gpu::SumSquares::block), gpu::DataType::f32),
                              .x = upload(x, gpu::DataType::f32),
                              .out = blank(rows, columns),
                              .size = 64};
        run(gpu::SumSquares{.x = op.x, .sums = op.sums});
        run(op);
        EXPECT_TRUE(
            holds(op.out, tabulate(rows, columns, [&](size_t r, size_t c) { return 64 * x(r, c) / sizes[r]; })));
    }
}

TEST_P(Ops, DescendStepsOrSkips) {
    const Matrix weights = random(3, 50001);
    const Matrix direction = random(3, weights.columns);
    const Matrix expected = tabulate(3, weights.columns, [&](size_t r, size_t c) {
        return weights(r, c) - 0.1 * (3 * direction(r, c) + 0.2 * weights(r, c));
    });
    const gpu::Descend op{
        .state = state_on(device(), {.gradient_factor = 1}),
        .learning_rate = dense({.rows = 1, .columns = 1, .values = {0.1}}),
        .direction = upload(direction, gpu::DataType::f32),
        .weights = upload(weights, gpu::DataType::f32),
        .rounded_weights = precision() == gpu::DataType::f16 ? blank(3, weights.columns) : gpu::Tensor{},
        .scale = 3,
        .weight_decay = 0.2F};
    run(op);
    op.state.write(std::vector{StepState{.gradient_factor = 0}});
    run(op);
    EXPECT_TRUE(holds(op.weights, expected, 1e-6));
    EXPECT_TRUE(!op.rounded_weights || holds(op.rounded_weights, expected));
}

TEST_P(Ops, AdamWStepsOrSkips) {
    constexpr size_t count = 140001;
    constexpr auto f32 = gpu::DataType::f32;
    Matrix weights = random(1, count);
    const Matrix gradients = random(1, count);
    Matrix first = random(1, count);
    Matrix second = tabulate(1, count, [&](size_t, size_t c) { return 0.01 + first(0, c) * first(0, c); });
    const gpu::AdamW op{.state = state_on(device(), {.updates = 3, .gradient_factor = 0.5F}),
                        .learning_rate = dense({.rows = 1, .columns = 1, .values = {0.1}}),
                        .weights = upload(weights, f32),
                        .gradients = upload(gradients, f32),
                        .first_moments = upload(first, f32),
                        .second_moments = upload(second, f32),
                        .rounded_weights = precision() == gpu::DataType::f16 ? blank(1, count) : gpu::Tensor{},
                        .beta1 = 0.9F,
                        .beta2 = 0.95F,
                        .epsilon = 0.01F,
                        .weight_decay = 0.2F};
    for (size_t c = 0; c < count; ++c) {
        const double gradient = gradients(0, c) / 2;
        first(0, c) = 0.9 * first(0, c) + 0.1 * gradient;
        second(0, c) = 0.95 * second(0, c) + 0.05 * gradient * gradient;
        const double direction =
            first(0, c) / (1 - std::pow(0.9, 3)) / (std::sqrt(second(0, c) / (1 - std::pow(0.95, 3))) + 0.01);
        weights(0, c) -= 0.1 * (direction + 0.2 * weights(0, c));
    }
    const auto expect_one_step = [&] {
        EXPECT_TRUE(holds(op.weights, weights, 1e-5));
        EXPECT_TRUE(holds(op.first_moments, first, 1e-5));
        EXPECT_TRUE(holds(op.second_moments, second, 1e-5));
        EXPECT_TRUE(holds(op.gradients, {.rows = 1, .columns = count}, 0));
        EXPECT_TRUE(!op.rounded_weights || holds(op.rounded_weights, weights));
    };
    run(op);
    expect_one_step();

    op.state.write(std::vector{StepState{.updates = 3, .gradient_factor = 0}});
    op.gradients.write(std::vector<float>(count, NAN));
    run(op);
    expect_one_step();
}

}  // namespace
}  // namespace parrotlet::test

#include <complex>

#include "tests/gpu/harness.h"

namespace parrotlet::test {
namespace {

using gpu::DataType;
using Sizes = std::vector<std::pair<size_t, size_t>>;

TEST_P(Ops, CopyStartsAtTheGivenRow) {
    const Matrix x = random(3, 13);
    const Matrix before = random(9, 13);
    const gpu::Tensor out = upload(before);
    run(gpu::Copy{.x = upload(x, DataType::f32), .first_row = integers({4}), .out = out});
    EXPECT_TRUE(holds(
        out, tabulate(9, 13, [&](size_t r, size_t c) { return r >= 4 && r < 7 ? x(r - 4, c) : before(r, c); }), 0));
}

TEST_P(Ops, OverflowInF16IsInfinite) {
    if (precision() != DataType::f16) GTEST_SKIP() << "this device stores no f16";
    const Matrix stored = download(upload({.rows = 1, .columns = 4, .values = {70000, -70000, 65504, 1}}));
    EXPECT_TRUE(std::isinf(stored(0, 0)) && std::isinf(stored(0, 1)));
    EXPECT_EQ(stored(0, 2), 65504);
}

TEST_P(Ops, EmbedAndItsGradient) {
    // The last has more rows than one dispatch takes, and the one before a table past the smallest binding.
    for (const auto [rows, columns, vocabulary] : std::vector<std::array<size_t, 3>>{
             {1, 2, 23}, {90, 270, 23}, {2500, 12, 23}, {150, 600, 500}, {33000, 1, 7}}) {
        if (rows > 30000 && GetParam() == Target::vulkan_small) continue;  // Its activations are past the binding.
        std::vector<std::int32_t> indices(rows);
        for (size_t row = 0; row < rows; ++row) indices[row] = static_cast<std::int32_t>(row * row * 3 % vocabulary);
        const Matrix table = random(vocabulary, columns);
        const Matrix other = random(rows, columns);
        const gpu::Embed op{.indices = integers(indices),
                            .table = upload(table),
                            .residual = upload(other, DataType::f32),
                            .out = blank(rows, columns, DataType::f32)};
        run(op);
        EXPECT_TRUE(
            holds(op.out,
                  tabulate(rows, columns, [&](size_t r, size_t c) { return table(indices[r], c) + other(r, c); }), 0));

        Matrix expected = random(vocabulary, columns);
        const gpu::Tensor d_table = upload(expected, DataType::f32);
        run(gpu::EmbedGradient{.indices = op.indices, .d_out = op.residual, .d_table = d_table});
        for (size_t at = 0; at < rows * columns; ++at)
            expected(indices[at / columns], at % columns) += other.values[at];
        EXPECT_TRUE(holds(d_table, expected, 0));
    }
}

Matrix swiglu(const Matrix& gate, const Matrix& up) {
    return tabulate(up.rows, up.columns,
                    [&](size_t r, size_t c) { return gate(r, c) / (1 + std::exp(-gate(r, c))) * up(r, c); });
}

TEST_P(Ops, SwiGluAndItsGradient) {
    for (const auto& [rows, columns] : Sizes{{1, 1}, {7, 43}, {9, 64}}) {
        const Matrix gate = random(rows, columns, 6);
        const Matrix up = random(rows, columns);
        const Matrix d_out = random(rows, columns);
        const gpu::SwiGluGradient op{.gate = upload(gate),
                                     .up = upload(up),
                                     .d_out = upload(d_out),
                                     .d_gate = blank(rows, columns),
                                     .d_up = blank(rows, columns)};
        const gpu::Tensor out = blank(rows, columns);
        run(gpu::SwiGlu{.gate = op.gate, .up = op.up, .out = out});
        run(op);
        EXPECT_TRUE(holds(out, swiglu(gate, up)));
        EXPECT_TRUE(holds(op.d_gate, finite_differences(gate, d_out, [&](const Matrix& x) { return swiglu(x, up); })));
        EXPECT_TRUE(holds(op.d_up, finite_differences(up, d_out, [&](const Matrix& x) { return swiglu(gate, x); })));
    }
}

constexpr float epsilon = 1e-3F;

Matrix norm(const Matrix& x, const Matrix& weight, const Matrix& bias, gpu::NormKind kind) {
    const auto width = static_cast<double>(weight.columns);
    Matrix out = x;
    for (size_t first = 0; first < x.values.size(); first += weight.columns) {
        const std::span<double> group = std::span(out.values).subspan(first, weight.columns);
        double mean = 0;
        double variance = 0;
        for (const double value : group) mean += kind == gpu::NormKind::layer ? value / width : 0;
        for (const double value : group) variance += (value - mean) * (value - mean) / width;
        for (size_t c = 0; c < group.size(); ++c)
            group[c] = (group[c] - mean) / std::sqrt(variance + epsilon) * weight(0, c) + bias(0, c);
    }
    return out;
}

TEST_P(Ops, NormsAndTheirGradients) {
    for (const gpu::NormKind kind : {gpu::NormKind::rms, gpu::NormKind::layer}) {
        for (const auto& size : Sizes{{1, 3}, {141, 10}, {5, 200}, {2, 1601}}) {
            const size_t rows = size.first, width = size.second;
            const Matrix x = random(rows, width, 4);
            const Matrix weight = random(1, width);
            const Matrix bias = random(1, width);
            const gpu::Norm forward{.x = upload(x),
                                    .weight = upload(weight, DataType::f32),
                                    .bias = upload(bias, DataType::f32),
                                    .out = blank(x.rows, x.columns),
                                    .statistics = device().allocate(rows, 2),
                                    .kind = kind,
                                    .epsilon = epsilon};
            run(forward);
            SCOPED_TRACE(width);
            EXPECT_TRUE(holds(forward.out, norm(x, weight, bias, kind)));

            const Matrix d_out = random(x.rows, x.columns);
            const Matrix earlier = random(x.rows, x.columns, 0.25);
            const gpu::NormGradient backward{
                .x = forward.x,
                .weight = forward.weight,
                .statistics = forward.statistics,
                .d_out = upload(d_out),
                .residual = upload(earlier),
                .d_x = blank(x.rows, x.columns),
                .rounded_d_x = precision() == DataType::f16 ? blank(x.rows, x.columns) : gpu::Tensor{},
                .d_weight = upload(bias, DataType::f32),
                .d_bias = dense({.rows = 1, .columns = width}),
                .kind = kind};
            run(backward);
            const Matrix d_x =
                finite_differences(x, d_out, [&](const Matrix& m) { return norm(m, weight, bias, kind); });
            const Matrix d_weight =
                finite_differences(weight, d_out, [&](const Matrix& m) { return norm(x, m, bias, kind); });
            EXPECT_TRUE(holds(backward.d_x, tabulate(x.rows, x.columns,
                                                     [&](size_t r, size_t c) { return d_x(r, c) + earlier(r, c); })));
            EXPECT_TRUE(!backward.rounded_d_x || holds(backward.rounded_d_x, download(backward.d_x), 0));
            EXPECT_TRUE(holds(backward.d_bias, finite_differences(bias, d_out, [&](const Matrix& m) {
                                  return norm(x, weight, m, kind);
                              })));
            EXPECT_TRUE(holds(backward.d_weight,
                              tabulate(1, width, [&](size_t, size_t c) { return d_weight(0, c) + bias(0, c); })));
        }
    }
}

/// Of three heads, the first two have the first row of `gains`. Without gains there is no norm.
Matrix rope(Matrix x, const Matrix& gains, const Matrix& turns) {
    const size_t half = turns.columns;
    if (gains.rows > 0) {
        const Matrix ones = tabulate(1, 2 * half, [](size_t, size_t) { return 1; });
        const Matrix normal = norm(x, ones, {.rows = 1, .columns = 2 * half}, gpu::NormKind::rms);
        x = tabulate(x.rows, x.columns,
                     [&](size_t r, size_t c) { return normal(r, c) * gains(c / (4 * half), c % (2 * half)); });
    }
    return tabulate(x.rows, x.columns, [&](size_t r, size_t c) {
        const bool is_high = c / half % 2 == 1;
        const size_t low = is_high ? c - half : c;
        const auto turned =
            std::complex(x(r, low), x(r, low + half)) * std::polar(1.0, turns(r % turns.rows, c % half));
        return is_high ? turned.imag() : turned.real();
    });
}

TEST_P(Ops, RopeWithAndWithoutItsNormAndItsGradient) {
    for (const auto& [half, norms] :
         std::vector<std::pair<size_t, bool>>{{1, false}, {6, true}, {16, true}, {16, false}, {21, true}}) {
        const Matrix x = random(14, half * 2 * 3);
        const Matrix turns = random(7, half, 3);
        const Matrix gains = random(norms ? 2 : 0, 2 * half);
        const Matrix angles = tabulate(turns.rows, 2 * half, [&turns](size_t r, size_t c) {
            return c < turns.columns ? std::cos(turns(r, c)) : std::sin(turns(r, c - turns.columns));
        });
        const auto row_of = [](const gpu::Tensor& both, size_t row) { return both ? both.slice_rows(row, 1) : both; };
        const gpu::Tensor both_gains = norms ? upload(gains, DataType::f32) : gpu::Tensor{};
        const gpu::Tensor d_gains = norms ? dense({.rows = 2, .columns = 2 * half}) : gpu::Tensor{};
        const gpu::Rope op{.x = upload(x),
                           .angles = dense(angles),
                           .norm = {.query_gain = row_of(both_gains, 0),
                                    .key_gain = row_of(both_gains, 1),
                                    .query_heads = 2,
                                    .epsilon = epsilon},
                           .out = blank(x.rows, x.columns)};
        run(op);
        SCOPED_TRACE(half);
        EXPECT_TRUE(holds(op.out, rope(x, gains, turns)));

        const Matrix d_out = random(x.rows, x.columns);
        const gpu::Tensor d_x = blank(x.rows, x.columns);
        run(gpu::RopeGradient{.x = norms ? op.x : gpu::Tensor{},
                              .angles = op.angles,
                              .norm = op.norm,
                              .d_out = upload(d_out),
                              .d_x = d_x,
                              .d_query_gain = row_of(d_gains, 0),
                              .d_key_gain = row_of(d_gains, 1)});
        EXPECT_TRUE(holds(d_x, finite_differences(x, d_out, [&](const Matrix& m) { return rope(m, gains, turns); })));
        EXPECT_TRUE(!norms || holds(d_gains, finite_differences(gains, d_out,
                                                                [&](const Matrix& m) { return rope(x, m, turns); })));
    }
}

TEST_P(Ops, DropoutKeepsTheMeanAndDependsOnSeedAndSite) {
    const Matrix threes = tabulate(200, 101, [](size_t, size_t) { return 3; });
    const gpu::Tensor x = upload(threes);
    const auto dropped = [&](std::int32_t seed, std::uint32_t site) {
        const gpu::Tensor out = blank(x.rows, x.columns);
        run(gpu::Dropout{.x = x, .seed = integers({seed}), .residual = x, .out = out, .rate = 0.25F, .site = site});
        return download(out).values;
    };
    const std::vector<double> values = dropped(1, 0);
    const auto share_of = [&](double value) {
        return static_cast<double>(std::ranges::count(values, value)) / static_cast<double>(values.size());
    };
    EXPECT_NEAR(share_of(3), 0.25, 0.01);
    EXPECT_DOUBLE_EQ(share_of(3) + share_of(3 + 4), 1);
    EXPECT_NE(values, dropped(2, 0));
    EXPECT_NE(values, dropped(1, 1));

    gpu::Device& cpu = device_for(Target::cpu);
    const gpu::Dropout on_cpu{.x = cpu.allocate(x.rows, x.columns),
                              .seed = cpu.allocate(1, 1, DataType::i32),
                              .out = cpu.allocate(x.rows, x.columns),
                              .rate = 0.25F};
    on_cpu.x.write(std::vector<float>(x.size(), 3));
    on_cpu.seed.write(std::vector{1});
    gpu::Program program;
    program.record(on_cpu);
    cpu.compile(program)->run();
    std::vector<float> expected = on_cpu.out.read();
    for (float& value : expected) value += 3;
    EXPECT_TRUE(all_close(values, expected, 1e-6)) << "every device drops the same elements";
}

TEST_P(Ops, CrossEntropyAndItsGradient) {
    for (const auto& [rows, classes] : Sizes{{3, 2}, {11, 65}, {3, 1100}}) {
        Matrix logits = random(rows, classes, 5);
        for (size_t c = 0; c < classes; ++c) logits(0, c) += 200;  // exp() of these would overflow.
        std::vector<std::int32_t> targets(rows);
        for (size_t row = 0; row < rows; ++row)
            targets[row] = row == 1 ? -1 : static_cast<std::int32_t>((classes - 1 + 7 * row) % classes);
        const auto losses_of = [&](const Matrix& m, double smoothing = 0) {
            return tabulate(m.rows, 1, [&](size_t row, size_t) {
                if (targets[row] < 0) return 0.0;
                double sum = 0;
                double mean = 0;
                for (size_t c = 0; c < m.columns; ++c) {
                    sum += std::exp(m(row, c) - m(row, targets[row]));
                    mean += (m(row, c) - m(row, targets[row])) / static_cast<double>(m.columns);
                }
                return std::log(sum) - smoothing * mean;
            });
        };
        gpu::CrossEntropy op{.targets = integers(targets),
                             .logits = upload(logits, DataType::f32),
                             .losses = blank(rows, 1, DataType::f32)};
        run(op);
        EXPECT_TRUE(holds(op.losses, losses_of(logits)));
        EXPECT_TRUE(holds(op.logits, logits, 0));

        op.smoothing = rows == 3 ? 0.25F : 0;
        op.d_logits = precision() == DataType::f16 ? blank(rows, classes) : op.logits;
        op.weight = dense({.rows = 1, .columns = 1, .values = {0.125}});
        op.state = device().allocate(1, gpu::StepState::columns);
        op.state.write(std::vector{gpu::StepState{.loss_scale = 32}});
        run(op);
        EXPECT_TRUE(
            holds(op.d_logits, finite_differences(logits, tabulate(rows, 1, [](size_t, size_t) { return 4; }),
                                                  [&](const Matrix& m) { return losses_of(m, op.smoothing); })));
        EXPECT_TRUE(holds(op.losses, losses_of(logits)));
    }
}

TEST_P(Ops, MoreGroupsThanOneDispatchHolds) {
    const Matrix indices =
        tabulate(GetParam() == Target::vulkan_small ? 170 : 70000, 1, [](size_t row, size_t) { return row % 251; });
    const gpu::Tensor q = device().allocate(indices.rows, 1);
    const gpu::Tensor out = device().allocate(indices.rows, 1);
    // Each sequence of one token takes a group, and attends to itself alone.
    run(gpu::Attention{.q = q,
                       .k = q,
                       .v = dense(indices),
                       .out = out,
                       .log_sums = device().allocate(indices.rows, 1),
                       .head_size = 1,
                       .length = 1});
    EXPECT_TRUE(holds(out, indices, 1e-6));
}

}  // namespace
}  // namespace parrotlet::test

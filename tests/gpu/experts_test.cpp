#include <numeric>

#include "gpu/panels.h"
#include "tests/gpu/harness.h"

namespace parrotlet::test {
namespace {

using gpu::DataType;
using Integers = std::vector<std::int32_t>;

Integers choices_of(const Matrix& logits, size_t active) {
    Integers choices;
    for (size_t token = 0; token < logits.rows; ++token) {
        Integers order(logits.columns);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater(), [&](size_t expert) { return logits(token, expert); });
        std::copy_n(order.begin(), active, std::back_inserter(choices));
    }
    return choices;
}

Matrix softmax(const Matrix& x) {
    return tabulate(x.rows, x.columns, [&](size_t row, size_t column) {
        double sum = 0;
        for (size_t other = 0; other < x.columns; ++other) sum += std::exp(x(row, other) - x(row, column));
        return 1 / sum;
    });
}

Matrix shares_of(const Matrix& logits, const Integers& choices) {
    const size_t active = choices.size() / logits.rows;
    return softmax(tabulate(logits.rows, active,
                            [&](size_t token, size_t j) { return logits(token, choices[token * active + j]); }));
}

size_t expert_of(const Integers& bounds, size_t row) {
    return static_cast<size_t>(std::ranges::upper_bound(bounds, row) - bounds.begin()) - 1;
}

/// The sum over the rows of one expert.
double sum_for(const Integers& bounds, size_t expert, const std::function<double(size_t)>& term) {
    double sum = 0;
    for (size_t row = bounds[expert]; std::cmp_less(row, bounds[expert + 1]); ++row) sum += term(row);
    return sum;
}

/// Experts without rows at each end and between; one token's; and one expert's that are enough to split.
std::vector<Integers> awkward_bounds() {
    return {{0, 0, 70, 70, 71, 200, 200}, {0, 1, 1, 1, 2, 2}, {0, 1100, 1103}};
}

TEST_P(Ops, RouteGroupsEveryChoiceByExpertInOrder) {
    for (const auto [tokens, experts, active] :
         std::vector<std::array<size_t, 3>>{{1, 8, 2}, {300, 5, 3}, {131, 128, 16}, {7, 1, 1}}) {
        const Matrix logits = random(tokens, experts, 0.1);  // Many are equal.
        const auto room = [](size_t count) { return integers(Integers(count, -1)); };
        const gpu::Route op{
            .logits = upload(logits, DataType::f32),
            .out = blank(tokens, active, DataType::f32),
            .routing = {
                .choices = room(tokens * active), .places = room(tokens * active), .bounds = room(experts + 1)}};
        run(op);
        const Integers choices = choices_of(logits, active);
        Integers places(choices.size()), bounds{0};
        for (size_t expert = 0; expert < experts; ++expert) {
            bounds.push_back(bounds.back());
            for (size_t at = 0; at < choices.size(); ++at) {
                if (std::cmp_equal(choices[at], expert)) places[at] = bounds.back()++;
            }
        }
        EXPECT_EQ(op.routing.choices.read<std::int32_t>(), choices);
        EXPECT_EQ(op.routing.places.read<std::int32_t>(), places);
        EXPECT_EQ(op.routing.bounds.read<std::int32_t>(), bounds);
        EXPECT_TRUE(holds(op.out, shares_of(logits, choices), 1e-5));
    }
}

TEST_P(Ops, RouteKeepsItsRowsInBoundsAndPassesOnNan) {
    const gpu::Route op{
        .logits = blank(2, 4, DataType::f32),
        .out = dense({.rows = 2, .columns = 2}),
        .routing = {
            .choices = integers(Integers(4)), .places = integers(Integers(4)), .bounds = integers(Integers(5))}};
    run(op);
    EXPECT_EQ(op.routing.places.read<std::int32_t>(), (Integers{0, 2, 1, 3}));
    EXPECT_TRUE(std::isnan(op.out.read().front()));
}

TEST_P(Ops, RouteGradientBalancesTheScoredTokensOfEachSequence) {
    constexpr size_t length = 14, tokens = 3 * length, experts = 5, active = 2;
    const Matrix logits = random(tokens, experts, 2);
    const Integers choices = choices_of(logits, active);
    const Matrix d_out = random(tokens, active);
    Integers targets(tokens);
    Matrix counts{.rows = 3, .columns = experts}, scored{.rows = 3, .columns = 1};
    for (size_t token = 0; token < tokens; ++token) {
        targets[token] = token % 3 == 0 || token >= 2 * length ? -1 : 0;
        if (targets[token] < 0) continue;
        ++scored(token / length, 0);
        for (size_t j = 0; j < active; ++j) ++counts(token / length, choices[token * active + j]);
    }
    const gpu::RouteGradient op{.logits = upload(logits, DataType::f32),
                                .choices = integers(choices),
                                .out = upload(shares_of(logits, choices), DataType::f32),
                                .d_out = upload(d_out, DataType::f32),
                                .d_logits = blank(tokens, experts, DataType::f32),
                                .balance = {.targets = integers(targets),
                                            .weight = dense({1, 1, {0.25}}),
                                            .state = dense({1, gpu::StepState::columns, {8, 0, 0, 0, 0}}),
                                            .loads = dense({1, experts, {1, 1, 1, 1, 1}}),
                                            .length = length,
                                            .strength = 0.5F}};
    run(op);
    const Matrix pull = tabulate(tokens, experts, [&](size_t token, size_t expert) {
        return targets[token] < 0
                   ? 0
                   : 0.25 * 8 * 0.5 * experts * counts(token / length, expert) / scored(token / length, 0);
    });
    const Matrix of_balance = finite_differences(logits, pull, softmax);
    const Matrix of_shares = finite_differences(logits, d_out, [&](const Matrix& x) { return shares_of(x, choices); });
    EXPECT_TRUE(holds(op.d_logits,
                      tabulate(tokens, experts, [&](size_t r, size_t c) { return of_balance(r, c) + of_shares(r, c); }),
                      1e-5));
    EXPECT_TRUE(holds(op.balance.loads,
                      tabulate(1, experts, [&](size_t, size_t c) { return 1 + counts(0, c) + counts(1, c); }), 1e-6));
}

TEST_P(Ops, SpreadAndCombineMoveRowsToTheirPlacesAndBack) {
    constexpr size_t tokens = 45, active = 3, all = tokens * active;
    Integers places(all);
    std::vector<size_t> choices(all);
    for (size_t at = 0; at < all; ++at) choices[places[at] = static_cast<std::int32_t>(at * 7 % all)] = at;
    for (const size_t width : {5, 72}) {
        const Matrix x = random(tokens, width), rows = random(all, width), shares = random(tokens, active);
        const gpu::Spread spread{.x = upload(x, DataType::f32),
                                 .places = integers(places),
                                 .shares = upload(shares, DataType::f32),
                                 .rows = upload(rows),
                                 .out = blank(all, width),
                                 .dots = blank(tokens, active, DataType::f32)};
        run(spread);
        EXPECT_TRUE(holds(spread.out, tabulate(all, width, [&](size_t r, size_t c) {
                              return shares.values[choices[r]] * x(choices[r] / active, c);
                          })));
        EXPECT_TRUE(holds(spread.dots, tabulate(tokens, active, [&](size_t token, size_t j) {
                              return std::inner_product(&x.values[token * width], x.values.data() + (token + 1) * width,
                                                        &rows.values[places[token * active + j] * width], 0.0);
                          })));
        const gpu::Tensor out = blank(tokens, width, DataType::f32);
        run(gpu::Combine{
            .rows = spread.rows, .places = spread.places, .shares = spread.shares, .residual = spread.x, .out = out});
        EXPECT_TRUE(holds(out, tabulate(tokens, width, [&](size_t token, size_t c) {
                              double sum = x(token, c);
                              for (size_t j = 0; j < active; ++j)
                                  sum += shares(token, j) * rows(places[token * active + j], c);
                              return sum;
                          })));
    }
}

Matrix layer_by_expert(const Integers& bounds, const Matrix& x, const Matrix& weight, const Matrix& bias) {
    return tabulate(x.rows, bias.columns, [&](size_t row, size_t column) {
        const size_t expert = expert_of(bounds, row);
        double sum = bias(expert, column);
        for (size_t d = 0; d < x.columns; ++d) sum += x(row, d) * weight(expert * bias.columns + column, d);
        return sum;
    });
}

Matrix input_gradient(const Integers& bounds, const Matrix& d_out, const Matrix& weight) {
    return tabulate(d_out.rows, weight.columns, [&](size_t row, size_t column) {
        const size_t first = expert_of(bounds, row) * d_out.columns;
        double sum = 0;
        for (size_t d = 0; d < d_out.columns; ++d) sum += d_out(row, d) * weight(first + d, column);
        return sum;
    });
}

TEST_P(Ops, MatmulByExpertAndItsGradients) {
    constexpr size_t outputs = 70, inputs = 21;
    for (const Integers& bounds : awkward_bounds()) {
        const size_t experts = bounds.size() - 1, rows = bounds.back();
        SCOPED_TRACE(rows);
        const Matrix x = random(rows, inputs), weight = random(experts * outputs, inputs);
        const Matrix bias = random(experts, outputs), d_out = random(rows, outputs);
        const auto result_of = [&](gpu::Matmul op) {
            op.batch = experts;
            op.bounds = integers(bounds);
            run(op);
            return op.out;
        };
        EXPECT_TRUE(holds(result_of({.a = upload(x),
                                     .b = upload(weight),
                                     .bias = upload(bias, DataType::f32),
                                     .out = blank(rows, outputs),
                                     .transpose_b = true}),
                          layer_by_expert(bounds, x, weight, bias)));
        EXPECT_TRUE(holds(result_of({.a = upload(d_out), .b = upload(weight), .out = blank(rows, inputs)}),
                          input_gradient(bounds, d_out, weight)));
        const gpu::Tensor sums = upload(weight, DataType::f32);
        EXPECT_TRUE(holds(
            result_of({.a = upload(d_out), .b = upload(x), .residual = sums, .out = sums, .transpose_a = true}),
            tabulate(weight.rows, inputs, [&](size_t r, size_t c) {
                return weight(r, c) +
                       sum_for(bounds, r / outputs, [&](size_t row) { return d_out(row, r % outputs) * x(row, c); });
            })));
        const gpu::Tensor d_bias = upload(bias, DataType::f32);
        run(gpu::BiasGradient{.d_out = upload(d_out), .d_bias = d_bias, .bounds = integers(bounds)});
        EXPECT_TRUE(holds(d_bias, tabulate(experts, outputs, [&](size_t expert, size_t c) {
                              return bias(expert, c) +
                                     sum_for(bounds, expert, [&](size_t row) { return d_out(row, c); });
                          })));
    }
}

TEST_P(Ops, MatmulByExpertOnQuantisedWeights) {
    constexpr size_t outputs = 96, inputs = 64;
    constexpr double rounding_of_inputs = 2e-2;
    for (const Integers& bounds : awkward_bounds()) {
        const size_t experts = bounds.size() - 1, rows = bounds.back();
        std::vector<std::byte> panels = gpu::random_panels(experts * outputs, inputs, DataType::q4_0, 1);
        const gpu::Tensor stored = device().allocate(experts * outputs, inputs, DataType::q4_0);
        stored.write(panels);
        std::vector<float> values(stored.size());
        for (size_t row = 0; row < stored.rows; ++row)
            gpu::QuantisedMatrix(stored.type, inputs, panels.data()).read_row(row, &values[row * inputs]);
        const Matrix weight{.rows = stored.rows, .columns = inputs, .values = {values.begin(), values.end()}};
        const Matrix x = random(rows, inputs), bias = random(experts, outputs), d_out = random(rows, outputs);
        const gpu::Tensor out = blank(rows, outputs), d_x = blank(rows, inputs);
        run(gpu::Matmul{.a = upload(x),
                        .b = stored,
                        .bias = upload(bias, DataType::f32),
                        .out = out,
                        .transpose_b = true,
                        .batch = experts,
                        .bounds = integers(bounds)});
        EXPECT_TRUE(holds(out, layer_by_expert(bounds, x, weight, bias), rounding_of_inputs)) << rows;
        run(gpu::Matmul{.a = upload(d_out), .b = stored, .out = d_x, .batch = experts, .bounds = integers(bounds)});
        EXPECT_TRUE(holds(d_x, input_gradient(bounds, d_out, weight))) << rows;
    }
}

TEST_P(Ops, ClampedSwiGluAndItsGradientReachBothLimits) {
    const Integers bounds{0, 0, 37, 38};
    constexpr size_t rows = 38, experts = 3;
    for (const size_t width : {3, 20}) {
        const Matrix gate = random(rows, width, 8), up = random(rows, width, 8), d_out = random(rows, width);
        const auto bias = [&] {  // No sum is the limit itself, where there is no slope.
            const Matrix even = random(experts, width, 4);
            return tabulate(experts, width, [&](size_t r, size_t c) { return even(r, c) + 1.0 / 512; });
        };
        const Matrix gate_bias = bias(), up_bias = bias();
        const auto formula = [&](const Matrix& gates, const Matrix& ups, const Matrix& gate_biases,
                                 const Matrix& up_biases) {
            return tabulate(rows, width, [&](size_t r, size_t c) {
                const double g = std::min(gates(r, c) + gate_biases(expert_of(bounds, r), c), 7.0);
                return g / (1 + std::exp(-1.702 * g)) *
                       (1 + std::clamp(ups(r, c) + up_biases(expert_of(bounds, r), c), -7.0, 7.0));
            });
        };
        const auto zeros = [&] { return upload({.rows = experts, .columns = width}, DataType::f32); };
        const gpu::ClampedSwiGluGradient op{.gate = upload(gate),
                                            .up = upload(up),
                                            .gate_bias = upload(gate_bias, DataType::f32),
                                            .up_bias = upload(up_bias, DataType::f32),
                                            .bounds = integers(bounds),
                                            .d_out = upload(d_out),
                                            .d_gate = blank(rows, width),
                                            .d_up = blank(rows, width),
                                            .d_gate_bias = zeros(),
                                            .d_up_bias = zeros()};
        const gpu::Tensor out = blank(rows, width);
        run(gpu::ClampedSwiGlu{.gate = op.gate,
                               .up = op.up,
                               .gate_bias = op.gate_bias,
                               .up_bias = op.up_bias,
                               .bounds = op.bounds,
                               .out = out});
        run(op);
        EXPECT_TRUE(holds(out, formula(gate, up, gate_bias, up_bias)));
        EXPECT_TRUE(holds(op.d_gate, finite_differences(gate, d_out, [&](const Matrix& x) {
                              return formula(x, up, gate_bias, up_bias);
                          })));
        EXPECT_TRUE(holds(op.d_up, finite_differences(up, d_out, [&](const Matrix& x) {
                              return formula(gate, x, gate_bias, up_bias);
                          })));
        EXPECT_TRUE(holds(op.d_gate_bias, finite_differences(gate_bias, d_out, [&](const Matrix& x) {
                              return formula(gate, up, x, up_bias);
                          })));
        EXPECT_TRUE(holds(op.d_up_bias, finite_differences(up_bias, d_out, [&](const Matrix& x) {
                              return formula(gate, up, gate_bias, x);
                          })));
    }
}

}  // namespace
}  // namespace parrotlet::test

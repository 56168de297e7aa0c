#include <numbers>

#include "tests/gpu/harness.h"

namespace parrotlet::test {
namespace {

using gpu::DataType;

double gelu(double x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

Matrix transposed(const Matrix& matrix) {
    return tabulate(matrix.columns, matrix.rows, [&](size_t row, size_t column) { return matrix(column, row); });
}

Matrix product(const Matrix& a, const Matrix& b) {
    return tabulate(a.rows, b.columns, [&](size_t row, size_t column) {
        double sum = 0;
        for (size_t d = 0; d < a.columns; ++d) sum += a(row, d) * b(d, column);
        return sum;
    });
}

struct Size {
    size_t rows, columns, depth;
};

TEST_P(Ops, MatmulInEveryTranspose) {
    // One element; decoding, narrow and wide; ragged tiles; whole tiles; a split depth; oneDNN's share;
    // several blocks each way.
    for (const auto [rows, columns, depth] : std::vector<Size>{{1, 1, 1},
                                                               {3, 37, 19},
                                                               {1, 300, 260},
                                                               {67, 131, 45},
                                                               {64, 128, 32},
                                                               {13, 20, 1100},
                                                               {257, 259, 261},
                                                               {50, 700, 801}}) {
        const Matrix a = random(rows, depth);
        const Matrix b = random(depth, columns);
        const Matrix expected = product(a, b);
        for (const bool transpose_a : {false, true}) {
            for (const bool transpose_b : {false, true}) {
                const gpu::Tensor out = blank(rows, columns);
                run(gpu::Matmul{.a = upload(transpose_a ? transposed(a) : a),
                                .b = upload(transpose_b ? transposed(b) : b),
                                .out = out,
                                .transpose_a = transpose_a,
                                .transpose_b = transpose_b});
                EXPECT_TRUE(holds(out, expected))
                    << rows << "×" << columns << "×" << depth << " " << transpose_a << transpose_b;
            }
        }
    }
}

TEST_P(Ops, MatmulFusesScaleBiasActivationAndResidual) {
    for (const auto [rows, columns, depth] :
         std::vector<Size>{{2, 9, 7}, {70, 36, 400}, {1, 256, 256}, {256, 260, 256}}) {
        const Matrix a = random(rows, depth);
        const Matrix b = random(depth, columns);
        const Matrix bias = random(1, columns);
        const Matrix residual = random(rows, columns);
        const Matrix plain = product(a, b);
        const Matrix before =
            tabulate(rows, columns, [&](size_t r, size_t c) { return plain(r, c) / 4 + bias(0, c) + residual(r, c); });
        gpu::Matmul op{.a = upload(a),
                       .b = upload(transposed(b)),
                       .bias = upload(bias, DataType::f32),
                       .residual = upload(residual, DataType::f32),
                       .out = blank(rows, columns, DataType::f32),
                       .transpose_b = true,
                       .scale = 0.25F};
        run(op);
        EXPECT_TRUE(holds(op.out, before));

        op.activation = gpu::Activation::squared_relu;
        run(op);
        EXPECT_TRUE(holds(op.out, tabulate(rows, columns, [&](size_t r, size_t c) {
                              return std::pow(std::max(before(r, c), 0.0), 2);
                          })));

        op.activation = gpu::Activation::gelu;
        op.before_activation = blank(rows, columns);
        run(op);
        EXPECT_TRUE(holds(op.before_activation, before));
        EXPECT_TRUE(holds(op.out, tabulate(rows, columns, [&](size_t r, size_t c) { return gelu(before(r, c)); })));
    }
}

TEST_P(Ops, MatmulAccumulatesInPlace) {
    for (const auto [rows, columns, depth] : std::vector<Size>{{9, 22, 31}, {24, 40, 900}, {256, 256, 300}}) {
        const Matrix a = random(rows, depth);
        const Matrix b = random(depth, columns);
        const Matrix start = random(rows, columns, 8);
        const Matrix added = product(a, b);
        const gpu::Tensor sums = upload(start, DataType::f32);
        run(gpu::Matmul{.a = upload(transposed(a), DataType::f32),
                        .b = upload(b),
                        .residual = sums,
                        .out = sums,
                        .transpose_a = true});
        EXPECT_TRUE(
            holds(sums, tabulate(rows, columns, [&](size_t r, size_t c) { return start(r, c) + added(r, c); })));
    }
}

TEST_P(Ops, MatmulOfABatch) {
    // Ragged and whole tiles, a split depth, and stacks past the smallest binding.
    for (const auto [rows, columns, depth] :
         std::vector<Size>{{21, 37, 13}, {64, 32, 64}, {24, 16, 530}, {250, 200, 8}}) {
        for (const bool transposes : {false, true}) {
            std::array<Matrix, 3> stacks;  // Of a, b and their products.
            for (int member = 0; member < 3; ++member) {
                const Matrix a = random(rows, depth);
                const Matrix b = random(depth, columns);
                const std::array own{transposes ? transposed(a) : a, transposes ? transposed(b) : b, product(a, b)};
                for (size_t index = 0; index < own.size(); ++index) {
                    stacks[index].rows += own[index].rows;
                    stacks[index].columns = own[index].columns;
                    std::ranges::copy(own[index].values, std::back_inserter(stacks[index].values));
                }
            }
            const gpu::Tensor out = blank(3 * rows, columns, DataType::f32);
            run(gpu::Matmul{.a = upload(stacks[0]),
                            .b = upload(stacks[1]),
                            .out = out,
                            .transpose_a = transposes,
                            .transpose_b = transposes,
                            .batch = 3});
            EXPECT_TRUE(holds(out, stacks[2])) << rows << " " << transposes;
        }
    }
}

TEST_P(Ops, MatmulSumsPastTheRangeOfF16) {
    const gpu::Tensor large = upload(tabulate(4, 64, [](size_t, size_t) { return 200; }));
    const gpu::Tensor out = blank(4, 4, DataType::f32);
    run(gpu::Matmul{.a = large, .b = large, .out = out, .transpose_b = true});
    EXPECT_TRUE(holds(out, tabulate(4, 4, [](size_t, size_t) { return 200 * 200 * 64; }), 1e-6));
}

TEST_P(Ops, GeluAndItsGradientStayFiniteFarFromZero) {
    Matrix x = random(5, 27, 6);
    x(0, 0) = 30000;
    x(0, 1) = -30000;
    const Matrix d_out = random(5, 27);
    const auto gelu_of = [](const Matrix& m) {
        return tabulate(m.rows, m.columns, [&](size_t r, size_t c) { return gelu(m(r, c)); });
    };
    const gpu::GeluGradient op{.x = upload(x), .d_out = upload(d_out), .d_x = blank(5, 27)};
    run(op);
    EXPECT_TRUE(holds(op.d_x, finite_differences(x, d_out, gelu_of)));

    const gpu::Tensor out = blank(5, 27);
    const Matrix identity = tabulate(27, 27, [](size_t r, size_t c) { return r == c ? 1 : 0; });
    run(gpu::Matmul{.a = op.x, .b = upload(identity), .out = out, .activation = gpu::Activation::gelu});
    EXPECT_TRUE(holds(out, gelu_of(x)));
}

TEST_P(Ops, BiasGradientAddsTheColumnSums) {
    for (const auto& [rows, columns] : std::vector<std::pair<size_t, size_t>>{{1, 3}, {333, 50}, {9000, 8}}) {
        const Matrix d_out = random(rows, columns);
        Matrix expected = random(1, columns);
        const gpu::BiasGradient op{.d_out = upload(d_out), .d_bias = upload(expected, DataType::f32)};
        run(op);
        for (size_t index = 0; index < d_out.values.size(); ++index)
            expected.values[index % columns] += d_out.values[index];
        EXPECT_TRUE(holds(op.d_bias, expected));
    }
}

}  // namespace
}  // namespace parrotlet::test

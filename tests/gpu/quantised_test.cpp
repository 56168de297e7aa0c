// Layers and embeddings whose weights are quantised, or f16. What a block means is checked in tests/interop.
#include "gpu/panels.h"
#include "tests/gpu/harness.h"

namespace parrotlet::test {
namespace {

using enum gpu::DataType;

constexpr std::array quantised_types{q4_0, q4_1, q5_0, q5_1, q8_0, q4_k, q5_k, q6_k};

struct Weights {
    Weights(gpu::Device& device, size_t rows, size_t columns, gpu::DataType type)
        : tensor(device.allocate(rows, columns, type)), values{.rows = rows, .columns = columns} {
        std::vector<std::byte> bytes = gpu::random_panels(rows, columns, type, 1);
        tensor.write(bytes);
        std::vector<float> all(rows * columns);
        for (size_t row = 0; row < rows; ++row)
            gpu::QuantisedMatrix(type, columns, bytes.data()).read_row(row, &all[row * columns]);
        values.values.assign(all.begin(), all.end());
    }

    gpu::Tensor tensor;
    Matrix values;
};

/// Rounding to 8 bits leaves these as they are. Each group has its own scale, and in the first row the largest steps.
Matrix whole_steps(size_t rows, size_t columns) {
    return tabulate(rows, columns, [](size_t row, size_t column) {
        const size_t step = column % 32 == row % 32 || row == 0 ? 0 : (row * 131 + column * column * 7) % 255;
        return (static_cast<double>(step) - 127) / (128 << (row + column / 32) % 3);
    });
}

Matrix layer(const Matrix& x, const Matrix& weights, const Matrix& bias, const Matrix& residual) {
    return tabulate(x.rows, weights.rows, [&](size_t row, size_t column) {
        double sum = bias(0, column) + residual(row, column);
        for (size_t d = 0; d < x.columns; ++d) sum += x(row, d) * weights(column, d);
        return std::max(sum, 0.0) * sum;
    });
}

TEST_P(Ops, ALayerInEachQuantisedType) {
    for (const gpu::DataType type : quantised_types) {
        const Weights weights(device(), 101, 3 * block_format(type).size(), type);
        for (const size_t rows : {1, 2, 71}) {
            const Matrix x = whole_steps(rows, weights.values.columns);
            const Matrix bias = random(1, 101);
            const Matrix residual = random(rows, 101);
            const gpu::Tensor out = blank(rows, 101, f32);
            run(gpu::Matmul{.a = upload(x),
                            .b = weights.tensor,
                            .bias = dense(bias),
                            .residual = upload(residual, f32),
                            .out = out,
                            .transpose_b = true,
                            .activation = gpu::Activation::squared_relu});
            EXPECT_TRUE(holds(out, layer(x, weights.values, bias, residual), precision() == f16 ? tolerance() : 2e-5))
                << "type " << index_of_format(type) << ", " << rows << " rows";
        }
    }
}

TEST_P(Ops, TheGradientOfAnInputThroughFrozenWeights) {
    const auto expect_product = [this](const gpu::Tensor& tensor, const Matrix& weights) {
        const Matrix d_out = random(9, weights.rows);
        const gpu::Tensor d_x = blank(9, weights.columns, f32);
        run(gpu::Matmul{.a = upload(d_out), .b = tensor, .out = d_x});
        return holds(d_x, tabulate(9, weights.columns, [&](size_t row, size_t column) {
                         double sum = 0;
                         for (size_t d = 0; d < weights.rows; ++d) sum += d_out(row, d) * weights(d, column);
                         return sum;
                     }));
    };
    for (const gpu::DataType type : quantised_types) {
        const Weights weights(device(), type == q8_0 ? 2101 : 101, block_format(type).has_factors() ? 256 : 288, type);
        EXPECT_TRUE(expect_product(weights.tensor, weights.values)) << "type " << index_of_format(type);
    }
    const Matrix halves = whole_steps(801, 75);
    EXPECT_TRUE(expect_product(upload(halves, device().info().holds_f16 ? f16 : f32), halves));
}

TEST_P(Ops, TheLargestStepsDoNotSaturate) {
    for (const gpu::DataType type : {q4_1, q5_1, q8_0, q6_k}) {
        const gpu::BlockFormat format = block_format(type);
        const gpu::Tensor weights = device().allocate(1, 256, type);
        gpu::Block block{.scale = 0x2000, .factors = {}, .steps = {}};  // 1/128
        block.factors.fill({1, 1});
        block.steps.fill((1U << format.bits) - 1);
        std::vector<std::byte> bytes(weights.extent());
        for (size_t index = 0; index < 256 / format.size(); ++index)
            gpu::QuantisedMatrix(type, 256, bytes.data()).put(0, index, block);
        weights.write(bytes);
        const gpu::Tensor out = blank(5, 1, f32);
        run(gpu::Matmul{.a = upload(tabulate(5, 256, [](size_t, size_t) { return -1; })),
                        .b = weights,
                        .out = out,
                        .transpose_b = true});
        EXPECT_TRUE(holds(out, tabulate(5, 1, [&](size_t, size_t) { return -2 * (block.steps[0] - format.zero); })));
    }
}

TEST_P(Ops, NanInARowOfAQuantisedLayerReachesThatRowAlone) {
    const Weights weights(device(), 101, 96, q8_0);
    Matrix x = whole_steps(6, 96);
    std::fill_n(&x(1, 0), 96, 0);
    x(2, 40) = NAN;
    const gpu::Tensor out = blank(6, 101, f32);
    run(gpu::Matmul{.a = upload(x), .b = weights.tensor, .out = out, .transpose_b = true});
    const Matrix result = download(out);
    for (size_t row = 0; row < 6; ++row) EXPECT_EQ(std::isnan(result(row, 100)), row == 2);
    EXPECT_EQ(result(1, 7), 0);
}

/// With small limits, these weights need several bindings.
TEST_P(Ops, ALargeQuantisedTableServesAsEmbeddingAndHead) {
    for (const gpu::DataType type : {q8_0, q5_k}) {
        const Weights table(device(), 3001, 256, type);
        const std::vector<std::int32_t> indices{3000, 0, 33, 1999, 33};
        const Matrix residual = random(5, 256);
        const gpu::Tensor embedded = blank(5, 256, f32);
        run(gpu::Embed{
            .indices = integers(indices), .table = table.tensor, .residual = dense(residual), .out = embedded});
        EXPECT_TRUE(holds(embedded,
                          tabulate(5, 256,
                                   [&](size_t row, size_t column) {
                                       return table.values(indices[row], column) + residual(row, column);
                                   }),
                          1e-6));

        const Matrix x = whole_steps(1, 256);
        const gpu::Tensor logits = device().allocate(1, 3001);
        run(gpu::Matmul{.a = upload(x),
                        .b = table.tensor,
                        .out = logits,
                        .transpose_b = true,
                        .activation = gpu::Activation::squared_relu});
        EXPECT_TRUE(holds(logits, layer(x, table.values, {1, 3001}, {1, 3001}), 2e-5));
    }
}

TEST_P(Ops, ALayerWithTheSmallestFloats) {
    for (const auto [rows, outputs, depth] :
         std::vector<std::array<size_t, 3>>{{1, 37, 50}, {3, 300, 520}, {30, 140, 800}}) {
        const Matrix x = random(rows, depth);
        const Matrix weights = random(outputs, depth);
        const Matrix bias = random(1, outputs);
        const gpu::Tensor out = blank(rows, outputs, f32);
        run(gpu::Matmul{.a = upload(x),
                        .b = upload(weights, smallest_floats()),
                        .bias = dense(bias),
                        .out = out,
                        .transpose_b = true,
                        .activation = gpu::Activation::squared_relu});
        EXPECT_TRUE(holds(out, layer(x, weights, bias, {rows, outputs}))) << rows << " rows";
    }
}

}  // namespace
}  // namespace parrotlet::test

#include "tests/gpu/harness.h"

namespace parrotlet::test {
namespace {

using gpu::DataType;

struct Shape {
    size_t sequences, length, heads, kv_heads, head_size;
    size_t past = 0;
    size_t window = 0;
    size_t document = 0;  ///< Documents are this long, and longer by one in each further sequence.

    [[nodiscard]] size_t rows() const { return sequences * length; }
    [[nodiscard]] size_t start(size_t row) const {
        return document == 0 ? 0 : row % length - row % length % (document + row / length);
    }
    [[nodiscard]] std::vector<std::int32_t> starts() const {
        std::vector<std::int32_t> all;
        for (size_t row = 0; row < rows(); ++row) all.push_back(static_cast<std::int32_t>(start(row)));
        return all;
    }
};

Matrix attention(const Shape& shape, const Matrix& q, const Matrix& k, const Matrix& v, const Matrix& sinks = {}) {
    const size_t size = shape.head_size;
    Matrix out{.rows = q.rows, .columns = q.columns};
    for (size_t row = 0; row < q.rows; ++row) {
        for (size_t head = 0; head < shape.heads; ++head) {
            const size_t shared = head / (shape.heads / shape.kv_heads) * size;
            double total = sinks.rows != 0 ? std::exp(sinks(0, head)) : 0;
            for (size_t key = row / shape.length * shape.length + shape.start(row); key <= shape.past + row; ++key) {
                if (shape.window != 0 && key + shape.window <= shape.past + row) continue;
                double score = 0;
                for (size_t d = 0; d < size; ++d) score += q(row, head * size + d) * k(key, shared + d);
                const double weight = std::exp(score / std::sqrt(size));
                total += weight;
                for (size_t d = 0; d < size; ++d) out(row, head * size + d) += weight * v(key, shared + d);
            }
            for (size_t d = 0; d < size; ++d) out(row, head * size + d) /= total;
        }
    }
    return out;
}

TEST_P(Ops, AttentionWithGroupedHeadsWindowsAndDocuments) {
    for (const Shape& shape : std::vector<Shape>{{1, 1, 1, 1, 2},
                                                 {3, 37, 6, 2, 10},
                                                 {2, 131, 4, 4, 32},
                                                 {1, 70, 2, 1, 72},
                                                 {1, 301, 2, 2, 6},
                                                 {1, 40, 1, 1, 256},
                                                 {2, 200, 2, 1, 16, 0, 45},
                                                 {2, 200, 2, 1, 16, 0, 0, 71},
                                                 {2, 150, 1, 1, 16, 0, 20, 33},
                                                 {2, 3, 1, 1, 16, 0, 2, 2},
                                                 {1, 70, 1, 1, 16, 0, 1}}) {
        const Matrix q = random(shape.rows(), shape.heads * shape.head_size, 2);
        const Matrix k = random(shape.rows(), shape.kv_heads * shape.head_size, 2);
        const Matrix v = random(k.rows, k.columns);
        const gpu::Tensor out = blank(q.rows, q.columns);
        run(gpu::Attention{.q = upload(q),
                           .k = upload(k),
                           .v = upload(v),
                           .starts = shape.document != 0 ? integers(shape.starts()) : gpu::Tensor{},
                           .out = out,
                           .log_sums = blank(q.rows, shape.heads, DataType::f32),
                           .head_size = shape.head_size,
                           .length = shape.length,
                           .window = shape.window});
        EXPECT_TRUE(holds(out, attention(shape, q, k, v))) << "length " << shape.length;
    }
}

TEST_P(Ops, AttentionOverACacheIgnoresUnwrittenSlots) {
    for (const Shape& shape : std::vector<Shape>{{1, 1, 4, 2, 16, 0},
                                                 {1, 1, 4, 2, 16, 77},
                                                 {1, 3, 2, 2, 6, 30},
                                                 {1, 50, 2, 1, 16, 21},
                                                 {1, 1, 4, 2, 16, 77, 9},
                                                 {1, 50, 2, 1, 16, 41, 5},
                                                 {1, 1, 6, 2, 64, 700},
                                                 {1, 1, 3, 1, 10, 300},
                                                 {1, 1, 2, 2, 128, 450, 200},
                                                 {1, 20, 2, 1, 32, 300}}) {
        const Matrix q = random(shape.length, shape.heads * shape.head_size, 2);
        Matrix k = random(shape.past < 100 ? 100 : 800, shape.kv_heads * shape.head_size, 2);
        Matrix v = random(k.rows, k.columns);
        for (size_t index = (shape.past + shape.length) * k.columns; index < k.values.size(); ++index) {
            k.values[index] = v.values[index] = NAN;
        }
        const gpu::Tensor out = blank(q.rows, q.columns);
        const DataType cached = shape.past % 2 == 0 ? smallest_floats() : stored_as(precision());
        run(gpu::Attention{.q = upload(q),
                           .k = upload(k, cached),
                           .v = upload(v, cached),
                           .past = integers({static_cast<std::int32_t>(shape.past)}),
                           .out = out,
                           .log_sums = blank(q.rows, shape.heads, DataType::f32),
                           .head_size = shape.head_size,
                           .length = shape.length,
                           .window = shape.window});
        EXPECT_TRUE(holds(out, attention(shape, q, k, v))) << "past " << shape.past;
    }
}

TEST_P(Ops, AttentionSurvivesScoresPastTheRangeOfF16) {
    // Equal scores of 160,000 each: the result is the running mean of the values.
    const gpu::Tensor large = upload(tabulate(5, 16, [](size_t, size_t) { return 200; }));
    const gpu::Tensor out = blank(5, 16);
    run(gpu::Attention{.q = large,
                       .k = large,
                       .v = upload(tabulate(5, 16, [](size_t row, size_t) { return 2 * row; })),
                       .out = out,
                       .log_sums = blank(5, 1, DataType::f32),
                       .head_size = 16,
                       .length = 5});
    EXPECT_TRUE(holds(out, tabulate(5, 16, [](size_t row, size_t) { return row; })));
}

TEST_P(Ops, ASinkTakesItsShareOfAttention) {
    for (const Shape& shape :
         std::vector<Shape>{{2, 40, 6, 2, 4, 0, 9}, {1, 1, 3, 1, 8, 500}, {1, 1, 2, 2, 8, 20, 5}}) {
        const Matrix q = random(shape.rows(), shape.heads * shape.head_size, 2);
        const Matrix k = random(shape.rows() + shape.past, shape.kv_heads * shape.head_size, 2);
        const Matrix v = random(k.rows, k.columns), sinks = random(1, shape.heads, 6),
                     d_out = random(q.rows, q.columns);
        const gpu::Attention op{
            .q = upload(q),
            .k = upload(k),
            .v = upload(v),
            .past = shape.past != 0 ? integers({static_cast<std::int32_t>(shape.past)}) : gpu::Tensor{},
            .sinks = upload(sinks, DataType::f32),
            .out = blank(q.rows, q.columns),
            .log_sums = blank(q.rows, shape.heads, DataType::f32),
            .head_size = shape.head_size,
            .length = shape.length,
            .window = shape.window};
        run(op);
        EXPECT_TRUE(holds(op.out, attention(shape, q, k, v, sinks))) << shape.past;
        if (op.past) continue;
        const gpu::Tensor d_q = blank(q.rows, q.columns), d_sinks = dense({.rows = 1, .columns = shape.heads});
        run(gpu::AttentionGradient{.q = op.q,
                                   .k = op.k,
                                   .v = op.v,
                                   .out = op.out,
                                   .log_sums = op.log_sums,
                                   .d_out = upload(d_out),
                                   .d_q = d_q,
                                   .d_k = blank(k.rows, k.columns),
                                   .d_v = blank(k.rows, k.columns),
                                   .sinks = op.sinks,
                                   .d_sinks = d_sinks,
                                   .head_size = op.head_size,
                                   .length = op.length,
                                   .window = op.window});
        EXPECT_TRUE(holds(
            d_q, finite_differences(q, d_out, [&](const Matrix& x) { return attention(shape, x, k, v, sinks); })));
        EXPECT_TRUE(holds(
            d_sinks, finite_differences(sinks, d_out, [&](const Matrix& x) { return attention(shape, q, k, v, x); })));
    }
}

TEST_P(Ops, AttentionGradient) {
    for (const Shape& shape : std::vector<Shape>{{1, 2, 1, 1, 2},
                                                 {2, 19, 4, 2, 6},
                                                 {1, 101, 2, 1, 4},
                                                 {1, 34, 1, 1, 36},
                                                 {1, 259, 1, 1, 2},
                                                 {1, 9, 1, 1, 136},
                                                 {1, 170, 1, 1, 2, 0, 37},
                                                 {2, 100, 2, 1, 2, 0, 0, 35},
                                                 {1, 40, 1, 1, 8, 0, 7, 18}}) {
        const Matrix q = random(shape.rows(), shape.heads * shape.head_size, 2);
        const Matrix k = random(shape.rows(), shape.kv_heads * shape.head_size, 2);
        const Matrix v = random(k.rows, k.columns);
        const Matrix d_out = random(q.rows, q.columns);
        const gpu::AttentionGradient op{.q = upload(q),
                                        .k = upload(k),
                                        .v = upload(v),
                                        .starts = shape.document != 0 ? integers(shape.starts()) : gpu::Tensor{},
                                        .out = blank(q.rows, q.columns),
                                        .log_sums = blank(q.rows, shape.heads, DataType::f32),
                                        .d_out = upload(d_out),
                                        .d_q = blank(q.rows, q.columns),
                                        .d_k = blank(k.rows, k.columns),
                                        .d_v = blank(k.rows, k.columns),
                                        .head_size = shape.head_size,
                                        .length = shape.length,
                                        .window = shape.window};
        run(gpu::Attention{.q = op.q,
                           .k = op.k,
                           .v = op.v,
                           .starts = op.starts,
                           .out = op.out,
                           .log_sums = op.log_sums,
                           .head_size = op.head_size,
                           .length = op.length,
                           .window = op.window});
        run(op);
        SCOPED_TRACE(shape.length);
        EXPECT_TRUE(
            holds(op.d_q, finite_differences(q, d_out, [&](const Matrix& x) { return attention(shape, x, k, v); })));
        EXPECT_TRUE(
            holds(op.d_k, finite_differences(k, d_out, [&](const Matrix& x) { return attention(shape, q, x, v); })));
        EXPECT_TRUE(
            holds(op.d_v, finite_differences(v, d_out, [&](const Matrix& x) { return attention(shape, q, k, x); })));
    }
}

}  // namespace
}  // namespace parrotlet::test

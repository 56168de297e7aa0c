#include "tests/gpu/harness.h"

#include <numeric>

namespace parrotlet::test {
namespace {

constexpr size_t margin = 8;  // So that a view can be aligned for the widest loads.

}  // namespace

Matrix tabulate(size_t rows, size_t columns, const std::function<double(size_t, size_t)>& formula) {
    Matrix matrix{.rows = rows, .columns = columns};
    for (size_t index = 0; index < rows * columns; ++index)
        matrix.values[index] = formula(index / columns, index % columns);
    return matrix;
}

Matrix finite_differences(Matrix x, const Matrix& d_out, const std::function<Matrix(const Matrix&)>& function) {
    constexpr double step = 1e-5;
    return tabulate(x.rows, x.columns, [&](size_t row, size_t column) {
        const double original = x(row, column);
        const auto loss_at = [&](double value) {
            x(row, column) = value;
            return std::inner_product(d_out.values.begin(), d_out.values.end(), function(x).values.begin(), 0.0);
        };
        const double slope = (loss_at(original + step) - loss_at(original - step)) / (2 * step);
        x(row, column) = original;
        return slope;
    });
}

Matrix Ops::random(size_t rows, size_t columns, double range) {
    std::uniform_real_distribution<double> uniform(-range, range);
    return tabulate(rows, columns, [&](size_t, size_t) { return std::round(uniform(generator_) * 256) / 256; });
}

gpu::Tensor Ops::upload(const Matrix& matrix, gpu::DataType type) {
    const Matrix framed = tabulate(matrix.rows + 2, matrix.columns + 2 * margin, [&](size_t row, size_t column) {
        const bool inside = row - 1 < matrix.rows && column - margin < matrix.columns;
        return inside ? matrix(row - 1, column - margin) : NAN;
    });
    const gpu::Tensor whole = device().allocate(framed.rows, framed.columns, type);
    run(gpu::Copy{.x = dense(framed), .out = whole});
    with_margins_.push_back(whole);
    return whole.slice_rows(1, matrix.rows).slice_columns(margin, matrix.columns);
}

gpu::Tensor Ops::blank(size_t rows, size_t columns, gpu::DataType type) {
    return upload(tabulate(rows, columns, [](size_t, size_t) { return NAN; }), type);
}

gpu::Tensor Ops::dense(const Matrix& matrix) {
    gpu::Tensor tensor = device().allocate(matrix.rows, matrix.columns);
    tensor.write(std::vector<float>(matrix.values.begin(), matrix.values.end()));
    return tensor;
}

gpu::Tensor Ops::integers(const std::vector<std::int32_t>& values) {
    gpu::Tensor tensor = device().allocate(values.size(), 1, gpu::DataType::i32);
    tensor.write(values);
    return tensor;
}

void Ops::run(const gpu::Op& op) {
    gpu::Program program(precision());
    program.record(op);
    device().compile(program)->run();
}

Matrix Ops::download(const gpu::Tensor& tensor) {
    const gpu::Tensor copy = device().allocate(tensor.rows, tensor.columns);
    run(gpu::Copy{.x = tensor, .out = copy});
    const std::vector<float> values = copy.read();
    return {.rows = tensor.rows, .columns = tensor.columns, .values = {values.begin(), values.end()}};
}

testing::AssertionResult Ops::holds(const gpu::Tensor& tensor, const Matrix& expected, double allowed) {
    return all_close(download(tensor).values, expected.values, allowed);
}

void Ops::TearDown() {
    for (const gpu::Tensor& whole : with_margins_) {
        const Matrix framed = download(whole);
        for (size_t index = 0; index < framed.values.size(); ++index) {
            const bool inside = index / framed.columns - 1 < framed.rows - 2 &&
                                index % framed.columns - margin < framed.columns - 2 * margin;
            ASSERT_TRUE(inside || std::isnan(framed.values[index])) << "an op wrote outside its tensor";
        }
    }
}

RUN_ON_EACH_DEVICE(Ops);

}  // namespace parrotlet::test

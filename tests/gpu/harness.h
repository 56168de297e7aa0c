// The harness for ops: runs one on a device, for comparison with its formula worked out in double on the host.
#pragma once

#include <functional>
#include <random>

#include "tests/support/devices.h"
#include "tests/support/numbers.h"

namespace parrotlet::test {

struct Matrix {
    size_t rows = 0;
    size_t columns = 0;
    std::vector<double> values = std::vector<double>(rows * columns);

    double& operator()(size_t row, size_t column) { return values[row * columns + column]; }
    double operator()(size_t row, size_t column) const { return values[row * columns + column]; }
};

Matrix tabulate(size_t rows, size_t columns, const std::function<double(size_t, size_t)>& formula);

/// The gradient of Σ d_out · function(x), by central differences.
Matrix finite_differences(Matrix x, const Matrix& d_out, const std::function<Matrix(const Matrix&)>& function);

class Ops : public OnEachDevice {
protected:
    /// Multiples of 1/256 within ±range, which f16 holds exactly up to a range of 8.
    Matrix random(size_t rows, size_t columns, double range = 1);

    /// A view in the middle of a larger tensor of NaN, so that any stray read or write shows.
    gpu::Tensor upload(const Matrix& matrix, gpu::DataType type = stored_as(precision()));
    gpu::Tensor blank(size_t rows, size_t columns, gpu::DataType type = stored_as(precision()));
    /// An f32 tensor without gaps.
    static gpu::Tensor dense(const Matrix& matrix);
    static gpu::Tensor integers(const std::vector<std::int32_t>& values);

    static void run(const gpu::Op& op);
    static Matrix download(const gpu::Tensor& tensor);
    static testing::AssertionResult holds(const gpu::Tensor& tensor, const Matrix& expected,
                                          double allowed = tolerance());

    /// Checks that the margins of the uploaded views are still NaN.
    void TearDown() override;

private:
    std::mt19937 generator_{7};  // NOLINT(bugprone-random-generator-seed): tests repeat exactly.
    std::vector<gpu::Tensor> with_margins_;
};

}  // namespace parrotlet::test

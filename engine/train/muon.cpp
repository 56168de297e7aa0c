#include "engine/train/muon.h"

#include <array>
#include <cmath>

namespace parrotlet {
namespace {

/// Takes a singular value x to linear · x + cubic · x³ + quintic · x⁵.
struct Polynomial {
    float linear, cubic, quintic;
};

/// Each is the odd quintic closest to one over the range that the one before leaves, with 1% to spare for rounding.
/// Together they take every value from 0.04 to 1 to within 2% of one, which trains as well as five of the usual steps.
constexpr std::array<Polynomial, 3> iterations{
    {{6.9863F, -18.9663F, 13.5171F}, {2.6924F, -1.9701F, 0.4383F}, {1.9623F, -1.3311F, 0.3736F}}};

/// Newton and Schulz's iteration, for an `x` whose singular values are at most one. The result is `x` times the
/// factor that this returns, which leaves each sum of two terms to one matmul and its residual.
float orthogonalise(gpu::Program& p, gpu::Tensor& x) {
    const bool is_tall = x.rows > x.columns;
    const size_t side = std::min(x.rows, x.columns);
    float factor = 1;
    for (const auto [linear, cubic, quintic] : iterations) {
        const gpu::Tensor gram = p.activation(side, side);
        const gpu::Tensor mixed = p.activation(side, side);
        const gpu::Tensor next = p.activation(x.rows, x.columns);
        p.record(gpu::Matmul{
            .a = x, .b = x, .out = gram, .transpose_a = is_tall, .transpose_b = !is_tall, .scale = factor * factor});
        p.record(gpu::Matmul{.a = gram, .b = gram, .residual = gram, .out = mixed, .scale = quintic / cubic});
        p.record(gpu::Matmul{
            .a = is_tall ? x : mixed, .b = is_tall ? mixed : x, .residual = x, .out = next, .scale = cubic / linear});
        x = next;
        factor *= linear;
    }
    return factor;
}

}  // namespace

std::vector<Parameter> muon_matrices(const Model& model) {
    const ModelConfig& config = model.config();
    std::vector<Parameter> matrices;
    for (Parameter parameter : model.layout().parameters) {
        if (!parameter.is_block_matrix()) continue;
        std::vector<size_t> parts{parameter.rows};
        if (parameter.name.ends_with("qkv.weight"))
            parts = {config.query_width(), config.kv_width(), config.kv_width()};

        for (const size_t rows : parts) {
            parameter.rows = rows;
            matrices.push_back(parameter);
            parameter.offset += parameter.size();
        }
    }
    return matrices;
}

void record_muon_step(gpu::Program& p, const Model& model, const Parameter& matrix, const StepTensors& step,
                      float weight_decay) {
    const auto own = [&](const gpu::Tensor& flat) {
        return flat ? flat.slice_columns(matrix.offset, matrix.size()) : flat;
    };
    gpu::Tensor direction = p.activation(matrix.rows, matrix.columns);
    const gpu::Tensor as_row = direction.reshaped(1, matrix.size());
    const gpu::Tensor sums = p.activation(1, gpu::divide_up(matrix.size(), gpu::SumSquares::block));
    p.record(gpu::Momentum{.state = step.state,
                           .gradients = own(step.gradients),
                           .moments = own(step.moments),
                           .out = as_row,
                           .beta = 0.85F});
    p.record(gpu::SumSquares{.x = as_row, .sums = sums});
    p.record(gpu::ScaleToUnit{.sums = sums, .x = as_row});
    const float factor = orthogonalise(p, direction);

    // So that each output changes by as much, whatever the matrix's shape.
    const float size = std::sqrt(static_cast<float>(matrix.rows)) / 8;
    p.record(gpu::Descend{.state = step.state,
                          .learning_rate = step.learning_rate,
                          .direction = direction.reshaped(1, matrix.size()),
                          .weights = own(model.master()),
                          .rounded_weights = own(model.rounded()),
                          .scale = factor * size,
                          .weight_decay = weight_decay});
}

double muon_flops(const Parameter& matrix) {
    const size_t side = std::min(matrix.rows, matrix.columns);
    return static_cast<double>(iterations.size() * 2 * side * (2 * matrix.size() + side * side));
}

}  // namespace parrotlet

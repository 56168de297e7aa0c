#include "engine/train/muon.h"

#include <algorithm>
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

/// The size to which each matrix is brought first. From one, its elements would shrink past the range of f16.
constexpr float first_size = 64;

/// Newton and Schulz's iteration, for `count` matrices one below the other. The result is `x` times the factor that
/// this returns, which leaves each sum of two terms to one matmul and its residual.
float orthogonalise(gpu::Program& p, gpu::Tensor& x, size_t count) {
    const bool is_tall = x.rows / count > x.columns;
    const size_t side = std::min(x.rows / count, x.columns);
    float factor = 1 / first_size;
    for (const auto [linear, cubic, quintic] : iterations) {
        const gpu::Tensor gram = p.activation(count * side, side);
        const gpu::Tensor mixed = p.activation(count * side, side);
        const gpu::Tensor next = p.activation(x.rows, x.columns);
        p.record(gpu::Matmul{.a = x,
                             .b = x,
                             .out = gram,
                             .transpose_a = is_tall,
                             .transpose_b = !is_tall,
                             .scale = factor * factor,
                             .batch = count});
        p.record(gpu::Matmul{
            .a = gram, .b = gram, .residual = gram, .out = mixed, .scale = quintic / cubic, .batch = count});
        p.record(gpu::Matmul{.a = is_tall ? x : mixed,
                             .b = is_tall ? mixed : x,
                             .residual = x,
                             .out = next,
                             .scale = cubic / linear,
                             .batch = count});
        x = next;
        factor *= linear;
    }
    return factor;
}

/// Neighbours in a batch that lie evenly apart in the flat tensors, as one matrix of every layer does.
struct Series {
    size_t first = 0;  ///< In the batch.
    size_t count = 1;
    size_t offset = 0;
    size_t size = 0;
    size_t distance = size;

    [[nodiscard]] gpu::Tensor in(const gpu::Tensor& flat) const {
        return flat ? flat.slice_columns(offset, size).repeated(count, distance) : flat;
    }
};

std::vector<Series> series_in(const MuonBatch& batch) {
    std::vector<Series> all;
    for (size_t index = 0; index < batch.size(); ++index) {
        const size_t offset = batch[index].offset;
        Series* last = all.empty() ? nullptr : &all.back();
        if (last != nullptr && last->count == 1 && offset > last->offset) last->distance = offset - last->offset;
        if (last != nullptr && offset == last->offset + last->count * last->distance) {
            ++last->count;
        } else {
            all.push_back({.first = index, .offset = offset, .size = batch[index].size()});
        }
    }
    return all;
}

}  // namespace

std::vector<MuonBatch> muon_batches(const Model& model, size_t most_elements) {
    const ModelConfig& config = model.config();
    std::vector<Parameter> matrices;
    for (Parameter parameter : model.layout().parameters) {
        if (!parameter.is_block_matrix()) continue;
        std::vector<size_t> parts{parameter.rows};
        if (parameter.name.ends_with("qkv.weight"))
            parts = {config.query_width(), config.kv_width(), config.kv_width()};
        if (parameter.experts != 0) {
            const size_t rows = parameter.role == Parameter::Role::projection ? config.width : config.inner_width;
            parts.assign(parameter.rows / rows, rows);
        }

        for (const size_t rows : parts) {
            parameter.rows = rows;
            matrices.push_back(parameter);
            parameter.offset += parameter.size();
        }
    }

    std::vector<MuonBatch> batches;
    const size_t layers = model.layout().layers;
    const size_t in_a_layer = matrices.size() / layers;
    for (size_t index = 0; index < matrices.size(); ++index) {
        const Parameter& matrix = matrices[index % layers * in_a_layer + index / layers];
        const auto has_room = [&](const MuonBatch& batch) {
            return batch.front().shape() == matrix.shape() && (batch.size() + 1) * matrix.size() <= most_elements;
        };
        const auto found = std::ranges::find_if(batches, has_room);
        (found != batches.end() ? *found : batches.emplace_back()).push_back(matrix);
    }
    return batches;
}

void record_muon_step(gpu::Program& p, const Model& model, const MuonBatch& batch, const StepTensors& step,
                      float weight_decay) {
    const Parameter& shape = batch.front();
    const size_t count = batch.size();
    const std::vector<Series> all_series = series_in(batch);
    const gpu::Tensor momenta = p.temporary(count, shape.size(), gpu::DataType::f32);
    for (const Series& series : all_series) {
        p.record(gpu::Momentum{.state = step.state,
                               .gradients = series.in(step.gradients),
                               .moments = series.in(step.moments),
                               .out = momenta.slice_rows(series.first, series.count),
                               .beta = 0.85F});
    }
    const gpu::Tensor sums =
        p.temporary(count, gpu::divide_up(shape.size(), gpu::SumSquares::block), gpu::DataType::f32);
    const gpu::Tensor rescaled = model.rounded() ? p.activation(count, shape.size()) : momenta;
    p.record(gpu::SumSquares{.x = momenta, .sums = sums});
    p.record(gpu::Rescale{.sums = sums, .x = momenta, .out = rescaled, .size = first_size});
    gpu::Tensor directions = rescaled.reshaped(count * shape.rows, shape.columns);
    const float factor = orthogonalise(p, directions, count);

    // So that each output changes by as much, whatever the matrix's shape.
    const float size = std::sqrt(static_cast<float>(shape.rows)) / 8;
    for (const Series& series : all_series) {
        p.record(
            gpu::Descend{.state = step.state,
                         .learning_rate = step.learning_rate,
                         .direction = directions.reshaped(count, shape.size()).slice_rows(series.first, series.count),
                         .weights = series.in(model.master()),
                         .rounded_weights = series.in(model.rounded()),
                         .scale = factor * size,
                         .weight_decay = weight_decay});
    }
}

double muon_flops(const MuonBatch& batch) {
    const Parameter& matrix = batch.front();
    const size_t side = std::min(matrix.rows, matrix.columns);
    return static_cast<double>(batch.size() * iterations.size() * 2 * side * (2 * matrix.size() + side * side));
}

}  // namespace parrotlet

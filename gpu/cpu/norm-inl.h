// RMSNorm and LayerNorm, and their gradient.
#if defined(PARROTLET_CPU_NORM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_NORM_INL_H
#undef PARROTLET_CPU_NORM_INL_H
#else
#define PARROTLET_CPU_NORM_INL_H
#endif

#include "gpu/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

inline void run(const Norm& op, ThreadPool& pool) {
    for_shares(pool, op.x.rows, op.x.columns, [&](size_t first, size_t end) {
        const size_t width = op.weight.columns;
        const size_t groups = op.x.columns / width;
        const float share = 1 / static_cast<float>(width);
        const float* weight = data_of(op.weight);
        const float* bias = data_of(op.bias);
        const Rows input = rows_of(op.x);
        const Rows output = rows_of(op.out);
        float* statistics = rows_of(op.statistics)[first * groups];
        for (size_t row = first; row < end; ++row) {
            for (size_t group = 0; group < groups; ++group, statistics += 2) {
                const float* x = input[row] + group * width;
                float* out = output[row] + group * width;
                Vector mean = splat(0);
                if (op.kind == NormKind::layer) {
                    for_vectors(width, [&](auto part) { mean += part.load(x); });
                    mean = splat(sum_of(mean) * share);
                }
                Vector squares = splat(0);
                for_vectors(width, [&](auto part) {
                    const Vector centred = part.select(part.load(x) - mean, splat(0));
                    squares = hn::MulAdd(centred, centred, squares);
                });
                const float inverse = 1 / std::sqrt(sum_of(squares) * share + op.epsilon);
                statistics[0] = hn::GetLane(mean);
                statistics[1] = inverse;
                for_vectors(width, [&](auto part) {
                    part.store(out,
                               plus_optional((part.load(x) - mean) * splat(inverse) * part.load(weight), part, bias));
                });
            }
        }
    });
}

/// The gradient of the rows from `first` to `end`. Their part of the weight's gradient goes to `d_weight`.
inline void norm_backward(const NormGradient& op, size_t first, size_t end, float* d_weight) {
    const size_t width = op.weight.columns;
    const size_t groups = op.x.columns / width;
    const float share = 1 / static_cast<float>(width);
    const float* weight = data_of(op.weight);
    const Rows inputs = rows_of(op.x);
    const Rows d_outputs = rows_of(op.d_out);
    const Rows residuals = rows_of(op.residual);
    const Rows d_inputs = rows_of(op.d_x);
    const float* statistics = rows_of(op.statistics)[first * groups];
    std::fill_n(d_weight, width, 0.0F);
    for (size_t row = first; row < end; ++row) {
        for (size_t column = 0; column < groups * width; column += width, statistics += 2) {
            const float* x = inputs[row] + column;
            const float* d_out = d_outputs[row] + column;
            const float* residual = residuals.from(row, column).data;
            float* d_x = d_inputs[row] + column;
            const Vector mean = splat(statistics[0]);
            const Vector inverse = splat(statistics[1]);
            Vector along_ones = splat(0);
            Vector along_x = splat(0);
            for_vectors(width, [&](auto part) {
                const Vector product = part.load(d_out) * (part.load(x) - mean) * inverse;
                along_ones = hn::MulAdd(part.load(d_out), part.load(weight), along_ones);
                along_x = hn::MulAdd(product, part.load(weight), along_x);
                part.store(d_weight, part.load(d_weight) + product);
            });
            along_ones = splat(op.kind == NormKind::layer ? sum_of(along_ones) * share : 0);
            along_x = splat(sum_of(along_x) * share) * inverse;
            for_vectors(width, [&](auto part) {
                const Vector d_normal = hn::MulSub(part.load(d_out), part.load(weight), along_ones);
                const Vector gradient = hn::NegMulAdd(part.load(x) - mean, along_x, d_normal) * inverse;
                part.store(d_x, plus_optional(gradient, part, residual));
            });
        }
    }
}

inline void run(const NormGradient& op, ThreadPool& pool) {
    // Each block of rows sums its own part of the weight's gradient, so that threads never write the same element.

    const size_t blocks = std::min(pool.size(), op.x.rows);
    const size_t width = op.weight.columns;
    const size_t stride = round_up(width, 16);
    thread_local Scratch memory;
    const Rows partial{.data = memory.floats(blocks * stride), .stride = stride};
    for_shares(pool, blocks, op.x.size() / blocks, [&](size_t first, size_t end) {
        for (size_t block = first; block < end; ++block) {
            norm_backward(op, op.x.rows * block / blocks, op.x.rows * (block + 1) / blocks, partial[block]);
        }
    });
    float* d_weight = data_of(op.d_weight);
    if (d_weight == nullptr) return;
    for (size_t block = 0; block < blocks; ++block) {
        for_vectors(width, [&](auto part) { part.store(d_weight, part.load(d_weight) + part.load(partial[block])); });
    }
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

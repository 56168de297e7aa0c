// The ops of an optimiser step.
#if defined(PARROTLET_CPU_OPTIMIZER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_OPTIMIZER_INL_H
#undef PARROTLET_CPU_OPTIMIZER_INL_H
#else
#define PARROTLET_CPU_OPTIMIZER_INL_H
#endif

#include <numeric>

#include "gpu/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

/// Calls `body(part)` for every vector of a long row.
template <class Body>
void for_row(ThreadPool& pool, size_t columns, const Body& body) {
    constexpr size_t block = 1024;
    for_shares(pool, divide_up(columns, block), block, [&](size_t first, size_t end) {
        const Body local = body;
        for_vectors(std::min(end * block, columns), local, first * block);
    });
}

inline void run(const MergeRows& op, ThreadPool& pool) {
    const Rows x = rows_of(op.x);
    for_row(pool, op.x.columns, [x, rows = op.x.rows](auto part) {
        Vector sum = part.load(x[0]);
        for (size_t row = 1; row < rows; ++row) {
            sum += part.load(x[row]);
            part.store(x[row], splat(0));
        }
        part.store(x[0], sum);
    });
}

inline void run(const SumSquares& op, ThreadPool& pool) {
    for_shares(pool, op.sums.size(), SumSquares::block, [&](size_t first, size_t end) {
        for (size_t index = first; index < end; ++index) {
            const size_t row = index / op.sums.columns;
            const size_t block = index % op.sums.columns;
            const float* x = rows_of(op.x)[row] + block * SumSquares::block;
            rows_of(op.sums)[row][block] =
                dot(x, x, std::min(SumSquares::block, op.x.columns - block * SumSquares::block));
        }
    });
}

inline void run(const JudgeStep& op, ThreadPool& /*pool*/) {
    StepState& state = *data_of<StepState>(op.state);
    const float* sums = data_of(op.sums);
    state.gradient_norm =
        static_cast<float>(std::sqrt(std::accumulate(sums, sums + op.sums.columns, 0.0))) / state.loss_scale;
    if (!std::isfinite(state.gradient_norm)) {
        state.gradient_factor = 0;
        state.loss_scale = std::max(state.loss_scale / 2, 1.0F);
        state.clean_steps = 0;
        return;
    }
    state.gradient_factor = std::min(op.largest_norm / (state.gradient_norm + 1e-6F), 1.0F) / state.loss_scale;
    state.updates += 1;
    state.clean_steps += 1;
    if (op.growth_interval > 0 && state.clean_steps >= op.growth_interval) {
        state.loss_scale = std::min(state.loss_scale * 2, JudgeStep::largest_loss_scale);
        state.clean_steps = 0;
    }
}

inline void run(const AdamW& op, ThreadPool& pool) {
    const StepState state = *data_of<StepState>(op.state);
    if (state.gradient_factor == 0) {
        std::fill_n(data_of(op.gradients), op.gradients.columns, 0.0F);
        return;
    }
    const float rate = *data_of(op.learning_rate);
    const Vector step_size = splat(rate / (1 - std::pow(op.beta1, state.updates)));
    const Vector second_correction = splat(1 / (1 - std::pow(op.beta2, state.updates)));
    const Vector kept = splat(1 - rate * op.weight_decay);
    const Vector factor = splat(state.gradient_factor);
    const Vector beta1 = splat(op.beta1);
    const Vector beta2 = splat(op.beta2);
    const Vector epsilon = splat(op.epsilon);
    float* weights = data_of(op.weights);
    float* gradients = data_of(op.gradients);
    float* first_moments = data_of(op.first_moments);
    float* second_moments = data_of(op.second_moments);
    for_row(pool, op.weights.columns, [=](auto part) {
        const Vector gradient = part.load(gradients) * factor;
        const Vector square = gradient * gradient;
        const Vector mean = hn::MulAdd(part.load(first_moments) - gradient, beta1, gradient);
        const Vector variance = hn::MulAdd(part.load(second_moments) - square, beta2, square);
        const Vector direction = mean / (hn::Sqrt(variance * second_correction) + epsilon);
        part.store(weights, hn::NegMulAdd(direction, step_size, part.load(weights) * kept));
        part.store(first_moments, mean);
        part.store(second_moments, variance);
        part.store(gradients, splat(0));
    });
}

inline void run(const Momentum& op, ThreadPool& pool) {
    const float factor = data_of<StepState>(op.state)->gradient_factor;
    const Vector beta = splat(op.beta);
    for (size_t row = 0; row < op.out.rows; ++row) {
        float* gradients = rows_of(op.gradients)[row];
        float* moments = rows_of(op.moments)[row];
        float* out = rows_of(op.out)[row];
        for_row(pool, op.out.columns, [=](auto part) {
            Vector direction = splat(0);
            if (factor != 0) {
                const Vector gradient = part.load(gradients) * splat(factor);
                const Vector mean = hn::MulAdd(part.load(moments) - gradient, beta, gradient);
                part.store(moments, mean);
                direction = hn::MulAdd(mean - gradient, beta, gradient);
            }
            part.store(out, direction);
            part.store(gradients, splat(0));
        });
    }
}

inline void run(const Rescale& op, ThreadPool& pool) {
    for (size_t row = 0; row < op.x.rows; ++row) {
        const float* sums = rows_of(op.sums)[row];
        const float* x = rows_of(op.x)[row];
        float* out = rows_of(op.out)[row];
        const Vector share =
            splat(op.size / (std::sqrt(std::accumulate(sums, sums + op.sums.columns, 0.0F)) + Rescale::epsilon));
        for_row(pool, op.x.columns, [=](auto part) { part.store(out, part.load(x) * share); });
    }
}

inline void run(const Descend& op, ThreadPool& pool) {
    if (data_of<StepState>(op.state)->gradient_factor == 0) return;
    const float rate = *data_of(op.learning_rate);
    const Vector step_size = splat(rate * op.scale);
    const Vector kept = splat(1 - rate * op.weight_decay);
    for (size_t row = 0; row < op.weights.rows; ++row) {
        const float* direction = rows_of(op.direction)[row];
        float* weights = rows_of(op.weights)[row];
        for_row(pool, op.weights.columns, [=](auto part) {
            part.store(weights, hn::NegMulAdd(part.load(direction), step_size, part.load(weights) * kept));
        });
    }
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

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

inline void run(const SumSquares& op, ThreadPool& pool) {
    for_shares(pool, op.sums.columns, SumSquares::block, [&](size_t first, size_t end) {
        for (size_t block = first; block < end; ++block) {
            const float* x = data_of(op.x) + block * SumSquares::block;
            data_of(op.sums)[block] = dot(x, x, std::min(SumSquares::block, op.x.columns - block * SumSquares::block));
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
    constexpr size_t block = 1024;
    for_shares(pool, divide_up(op.weights.columns, block), block, [&](size_t first, size_t end) {
        const float rate = *data_of(op.learning_rate);
        const Vector step_size = splat(rate / (1 - std::pow(op.beta1, state.updates)));
        const Vector second_correction = splat(1 / (1 - std::pow(op.beta2, state.updates)));
        const Vector kept = splat(1 - rate * op.weight_decay);
        const Vector factor = splat(state.gradient_factor);
        const Vector beta1 = splat(op.beta1);
        const Vector beta2 = splat(op.beta2);
        const Vector epsilon = splat(op.epsilon);
        float* weights = data_of(op.weights) + first * block;
        float* gradients = data_of(op.gradients) + first * block;
        float* first_moments = data_of(op.first_moments) + first * block;
        float* second_moments = data_of(op.second_moments) + first * block;
        for_vectors(std::min(end * block, op.weights.columns) - first * block, [&](auto part) {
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
    });
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

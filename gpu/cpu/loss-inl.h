// Softmax cross-entropy, fused with its gradient.
#if defined(PARROTLET_CPU_LOSS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_LOSS_INL_H
#undef PARROTLET_CPU_LOSS_INL_H
#else
#define PARROTLET_CPU_LOSS_INL_H
#endif

#include "gpu/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

/// Unlike an op, it cannot read past the end.
inline void softmax_any(std::span<const float> logits, float* out) {
    const size_t whole = logits.size() / lanes * lanes;
    std::array<float, lanes> rest{};
    std::ranges::copy(logits.subspan(whole), rest.begin());
    const Exponentials first = exponentiate(logits.data(), out, whole);
    const Exponentials last = exponentiate(rest.data(), rest.data(), logits.size() - whole);
    const float largest = std::max(first.largest, last.largest);
    const float first_fade = std::exp(first.largest - largest);
    const float last_fade = std::exp(last.largest - largest);
    const float sum = first.sum * first_fade + last.sum * last_fade;
    const Vector share = splat(first_fade / sum);
    for (Whole part{0}; part.at < whole; part.at += lanes) part.store(out, part.load(out) * share);
    for (size_t at = whole; at < logits.size(); ++at) out[at] = rest[at - whole] * last_fade / sum;
}

inline void run(const CrossEntropy& op, ThreadPool& pool) {
    const size_t classes = op.logits.columns;
    const auto* targets = data_of<std::int32_t>(op.targets);
    const float weight = op.weight ? *data_of(op.weight) * data_of<StepState>(op.state)->loss_scale : 0;
    for_shares(pool, op.logits.rows, classes, [&](size_t first, size_t end) {
        thread_local Scratch discarded;
        for (size_t row = first; row < end; ++row) {
            const float* logits = rows_of(op.logits)[row];
            float* d_logits = rows_of(op.d_logits)[row];
            float& loss = *rows_of(op.losses)[row];
            const std::int32_t target = targets[row];
            if (target < 0) {
                loss = 0;
                if (op.weight) std::fill_n(d_logits, classes, 0.0F);
                continue;
            }
            const float wanted = logits[target];
            const Exponentials softmax =
                exponentiate(logits, op.weight ? d_logits : discarded.floats(classes), classes);
            loss = softmax.log_sum() - wanted;
            if (!op.weight) continue;
            const Vector spread = splat(weight * op.smoothing / static_cast<float>(classes));
            const Vector share = splat(weight / softmax.sum);
            for_vectors(classes,
                        [&](auto part) { part.store(d_logits, hn::MulSub(part.load(d_logits), share, spread)); });
            d_logits[target] -= weight * (1 - op.smoothing);
        }
    });
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

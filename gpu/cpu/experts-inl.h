// The ops around the experts' matmuls: choosing experts, moving rows to and from them, and their activation.
#if defined(PARROTLET_CPU_EXPERTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_EXPERTS_INL_H
#undef PARROTLET_CPU_EXPERTS_INL_H
#else
#define PARROTLET_CPU_EXPERTS_INL_H
#endif

#include <bitset>
#include <numeric>

#include "gpu/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

/// Even where the logits are NaN, the choices are different experts.
inline void choose(std::span<const float> logits, std::span<std::uint32_t> choices, float* shares) {
    std::bitset<most_experts> taken;
    for (size_t j = 0; j < choices.size(); ++j) {
        std::uint32_t best = 0;
        while (taken[best]) ++best;
        for (std::uint32_t other = best + 1; other < logits.size(); ++other)
            best = !taken[other] && logits[other] > logits[best] ? other : best;
        taken[choices[j] = best] = true;
        shares[j] = std::exp(logits[best] - logits[choices[0]]);
    }
    const float sum = std::accumulate(shares, shares + choices.size(), 0.0F);
    for (size_t j = 0; j < choices.size(); ++j) shares[j] /= sum;
}

inline void run(const Route& op, ThreadPool& pool) {
    const size_t experts = op.logits.columns, active = op.out.columns;
    const std::span choices(data_of<std::uint32_t>(op.routing.choices), op.out.size());
    for_shares(pool, op.out.rows, 8 * experts, [&](size_t first, size_t end) {
        for (size_t token = first; token < end; ++token)
            choose({rows_of(op.logits)[token], experts}, choices.subspan(token * active, active),
                   rows_of(op.out)[token]);
    });

    std::array<std::uint32_t, most_experts + 1> next{};
    for (const std::uint32_t expert : choices) ++next[expert + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    std::copy_n(next.begin(), experts + 1, data_of<std::uint32_t>(op.routing.bounds));
    std::ranges::transform(choices, data_of<std::uint32_t>(op.routing.places),
                           [&](std::uint32_t expert) { return next[expert]++; });
}

/// Adds the gradient of the balancing loss for the sequence that starts at `first`.
inline void add_balance(const RouteGradient& op, size_t first) {
    const Balance& balance = op.balance;
    const size_t experts = op.logits.columns, active = op.out.columns;
    const auto* targets = data_of<std::int32_t>(balance.targets);
    const auto* choices = data_of<std::uint32_t>(op.choices);
    std::array<float, most_experts + lanes> counts{}, chances{};
    float scored = 0;
    for (size_t token = first; token < first + balance.length; ++token) {
        if (targets[token] < 0) continue;
        ++scored;
        for (size_t j = 0; j < active; ++j) ++counts[choices[token * active + j]];
    }
    for (size_t expert = 0; expert < balance.loads.columns; ++expert) data_of(balance.loads)[expert] += counts[expert];

    const float factor = balance.strength * static_cast<float>(experts) * *data_of(balance.weight) *
                         data_of<StepState>(balance.state)->loss_scale / std::max(scored, 1.0F);
    for (size_t token = first; token < first + balance.length; ++token) {
        if (targets[token] < 0) continue;
        const float sum = exponentiate(rows_of(op.logits)[token], chances.data(), experts).sum;
        const Vector expected = splat(dot(chances.data(), counts.data(), experts) / sum);
        float* d_logits = rows_of(op.d_logits)[token];
        for_vectors(experts, [&](auto part) {
            const Vector slope = part.load(chances.data()) * (part.load(counts.data()) - expected);
            part.store(d_logits, hn::MulAdd(slope, splat(factor / sum), part.load(d_logits)));
        });
    }
}

inline void run(const RouteGradient& op, ThreadPool& /*pool*/) {
    const size_t active = op.out.columns;
    const auto* choices = data_of<std::uint32_t>(op.choices);
    for (size_t token = 0; token < op.out.rows; ++token) {
        const float* shares = rows_of(op.out)[token];
        const float* d_shares = rows_of(op.d_out)[token];
        float* d_logits = rows_of(op.d_logits)[token];
        const float expected = std::inner_product(shares, shares + active, d_shares, 0.0F);
        std::fill_n(d_logits, op.d_logits.columns, 0.0F);
        for (size_t j = 0; j < active; ++j)
            d_logits[choices[token * active + j]] = shares[j] * (d_shares[j] - expected);
    }
    for (size_t first = 0; op.balance.targets && first < op.out.rows; first += op.balance.length)
        add_balance(op, first);
}

inline void run(const Spread& op, ThreadPool& pool) {
    const size_t active = op.out.rows / op.x.rows, columns = op.x.columns;
    const auto* places = data_of<std::uint32_t>(op.places);
    const Rows x = rows_of(op.x), shares = rows_of(op.shares), rows = rows_of(op.rows), out = rows_of(op.out);
    for_shares(pool, op.out.rows, columns, [&](size_t first, size_t end) {
        for (size_t choice = first; choice < end; ++choice) {
            const size_t token = choice / active, j = choice % active;
            const Vector share = splat(shares ? shares[token][j] : 1);
            const float* from = x[token];
            float* to = out[places[choice]];
            for_vectors(columns, [=](auto part) { part.store(to, share * part.load(from)); });
            if (rows) rows_of(op.dots)[token][j] = dot(from, rows[places[choice]], columns);
        }
    });
}

inline void run(const Combine& op, ThreadPool& pool) {
    const size_t active = op.rows.rows / op.out.rows;
    const auto* places = data_of<std::uint32_t>(op.places);
    const Rows rows = rows_of(op.rows), shares = rows_of(op.shares);
    const Rows residual = rows_of(op.residual), out = rows_of(op.out);
    for_elements(pool, op.out, [=](size_t token, auto part) {
        Vector sum = splat(0);
        for (size_t j = 0; j < active; ++j)
            sum = hn::MulAdd(splat(shares ? shares[token][j] : 1), part.load(rows[places[token * active + j]]), sum);
        part.store(out[token], plus_optional(sum, part, residual[token]));
    });
}

/// The gate and the up projection with their biases. A NaN stays one.
struct Clamped {
    HWY_INLINE Clamped(Vector gate, Vector up)
        : gate_is_cut(gate > splat(ClampedSwiGlu::limit)),
          up_is_cut(hn::Abs(up) > splat(ClampedSwiGlu::limit)),
          g(hn::IfThenElse(gate_is_cut, splat(ClampedSwiGlu::limit), gate)),
          factor(splat(1) + hn::IfThenElse(up_is_cut, hn::CopySignToAbs(splat(ClampedSwiGlu::limit), up), up)),
          open(sigmoid(g * splat(ClampedSwiGlu::alpha))) {}

    hn::Mask<Floats> gate_is_cut, up_is_cut;
    Vector g, factor, open;
};

/// Calls `body(expert, row, part, clamped)` for every vector.
template <class Op, class Body>
void for_clamped(const Op& op, ThreadPool& pool, const Body& body) {
    const Rows gate = rows_of(op.gate), up = rows_of(op.up);
    const Rows gate_bias = rows_of(op.gate_bias), up_bias = rows_of(op.up_bias);
    for_rows_of_experts(pool, op.gate, op.bounds, [=](size_t expert, size_t row, auto part) {
        body(expert, row, part,
             Clamped(plus_optional(part.load(gate[row]), part, gate_bias[expert]),
                     plus_optional(part.load(up[row]), part, up_bias[expert])));
    });
}

inline void run(const ClampedSwiGlu& op, ThreadPool& pool) {
    const Rows out = rows_of(op.out);
    for_clamped(op, pool, [=](size_t /*expert*/, size_t row, auto part, const Clamped& x) {
        part.store(out[row], x.g * x.open * x.factor);
    });
}

inline void run(const ClampedSwiGluGradient& op, ThreadPool& pool) {
    const Rows d_out = rows_of(op.d_out), d_gate = rows_of(op.d_gate), d_up = rows_of(op.d_up);
    const Rows d_gate_bias = rows_of(op.d_gate_bias), d_up_bias = rows_of(op.d_up_bias);
    for_clamped(op, pool, [=](size_t expert, size_t row, auto part, const Clamped& x) {
        const Vector passed = part.load(d_out[row]) * x.open;
        const Vector slope = hn::MulAdd(x.g * splat(ClampedSwiGlu::alpha), splat(1) - x.open, splat(1));
        const Vector to_gate = hn::IfThenZeroElse(x.gate_is_cut, passed * x.factor * slope);
        const Vector to_up = hn::IfThenZeroElse(x.up_is_cut, passed * x.g);
        part.store(d_gate[row], to_gate);
        part.store(d_up[row], to_up);
        if (!d_gate_bias) return;
        part.store(d_gate_bias[expert], part.load(d_gate_bias[expert]) + to_gate);
        part.store(d_up_bias[expert], part.load(d_up_bias[expert]) + to_up);
    });
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

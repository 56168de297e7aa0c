// Attention of one token to a cache. Each thread takes a stretch of the keys for all heads, so that it reads memory in
// order and the work divides evenly however few heads there are. The stretches' softmaxes are then merged.
#if defined(PARROTLET_CPU_CACHE_ATTENTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_CACHE_ATTENTION_INL_H
#undef PARROTLET_CPU_CACHE_ATTENTION_INL_H
#else
#define PARROTLET_CPU_CACHE_ATTENTION_INL_H
#endif

#include "gpu/cpu/few_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

inline float score_scale(size_t head_size) {
    return 1 / std::sqrt(static_cast<float>(head_size));
}

/// The first key that each query of one sequence sees. It never falls from one query to the next.
struct Horizon {
    template <class AttentionOp>
    Horizon(const AttentionOp& op, size_t first_row, size_t past)
        : starts(op.starts ? data_of<std::uint32_t>(op.starts) + first_row : nullptr), window(op.window), past(past) {}

    /// `position` counts the past too.
    [[nodiscard]] size_t first_key(size_t position) const {
        const size_t in_window = window != 0 && position >= window ? position + 1 - window : 0;
        return starts != nullptr ? std::max<size_t>(in_window, starts[position - past]) : in_window;
    }

    const std::uint32_t* starts;
    size_t window, past;
};

inline size_t past_of(const Attention& op) {
    return op.past ? static_cast<size_t>(*data_of<std::int32_t>(op.past)) : 0;
}

/// The start of a head's softmax, before any key.
inline Exponentials sink_of(const Attention& op, size_t head) {
    return op.sinks ? Exponentials{.largest = data_of(op.sinks)[head], .sum = 1}
                    : Exponentials{.largest = lowest_float, .sum = 0};
}

/// For each head, the values of `keys` keys weighted by the exponentials of their scores, and what to divide that by.
template <class Value>
void attend_to_stretch(const Attention& op, const float* q, size_t first_key, size_t keys, float* mixed,
                       Exponentials* softmaxes) {
    thread_local Scratch memory;
    const size_t size = op.head_size;
    const size_t kv_heads = op.k.columns / size;
    const size_t group = op.q.columns / op.k.columns;
    const size_t stride = (divide_up(keys, 16) | 1U) * 16;  // Odd, to spread the heads over the cache's sets.
    const Rows scores{.data = memory.floats(kv_heads * group * stride), .stride = stride};
    const auto for_heads = [&](const Tensor& cached, const auto& body) {
        const RowsOf<Value> rows = rows_of<Value>(cached);
        for_row_blocks(keys, [&](size_t key, auto count) {
            Fetcher ahead(rows.from(first_key + key, 0), divide_up(op.q.columns, lanes));
            for (size_t kv_head = 0; kv_head < kv_heads; ++kv_head) {
                for (size_t head = kv_head * group; head < (kv_head + 1) * group; ++head)
                    body(head, key, rows.from(first_key + key, kv_head * size), count, ahead);
            }
        });
    };

    const Vector scale = splat(score_scale(size));
    for_heads(op.k, [&](size_t head, size_t key, RowsOf<Value> k, auto count, Fetcher& ahead) {
        Whole{key}.store(scores[head], scale * dots(q + head * size, k, count, size, ahead));
    });
    for (size_t head = 0; head < kv_heads * group; ++head)
        softmaxes[head] = exponentiate(scores[head], scores[head], keys);
    std::fill_n(mixed, op.q.columns, 0.0F);
    for_heads(op.v, [&](size_t head, size_t key, RowsOf<Value> v, auto count, Fetcher& ahead) {
        add_weighted(scores[head] + key, v, count, size, mixed + head * size, ahead);
    });
}

inline void attend_to_cache(const Attention& op, size_t row, ThreadPool& pool) {
    const size_t position = past_of(op) + row;
    const size_t first_key = Horizon(op, 0, past_of(op)).first_key(position);
    const size_t keys = position + 1 - first_key;
    constexpr size_t worth_a_thread = 8192;
    const size_t stretch = round_up(std::max(divide_up(keys, pool.size()), worth_a_thread / op.q.columns + 1), lanes);
    const size_t parts = divide_up(keys, stretch);
    const size_t heads = op.q.columns / op.head_size;

    thread_local Scratch mixed_memory, softmax_memory;
    const Rows mixed{.data = mixed_memory.floats(parts * op.q.columns), .stride = op.q.columns};
    const RowsOf<Exponentials> softmaxes{.data = softmax_memory.values<Exponentials>(parts * heads), .stride = heads};
    const auto attend = op.k.type == DataType::f16 ? attend_to_stretch<Half> : attend_to_stretch<float>;
    pool.run(parts, [&](size_t part) {
        attend(op, rows_of(op.q)[row], first_key + part * stretch, std::min(stretch, keys - part * stretch),
               mixed[part], softmaxes[part]);
    });

    float* out = rows_of(op.out)[row];
    std::fill_n(out, op.q.columns, 0.0F);
    for (size_t head = 0; head < heads; ++head) {
        const Exponentials sink = sink_of(op, head);
        Exponentials whole = sink;
        for (size_t part = 0; part < parts; ++part)
            whole.largest = std::max(whole.largest, softmaxes[part][head].largest);
        whole.sum *= std::exp(sink.largest - whole.largest);
        const auto fade = [&](size_t part) { return std::exp(softmaxes[part][head].largest - whole.largest); };
        for (size_t part = 0; part < parts; ++part) whole.sum += fade(part) * softmaxes[part][head].sum;
        rows_of(op.log_sums)[row][head] = whole.log_sum();
        for (size_t part = 0; part < parts; ++part) {
            const Vector share = splat(fade(part) / whole.sum);
            for_vectors((head + 1) * op.head_size,
                        [&](auto some) { some.store(out, hn::MulAdd(share, some.load(mixed[part]), some.load(out))); },
                        head * op.head_size);
        }
    }
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

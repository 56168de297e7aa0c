// Causal attention and its gradient, a block of queries at a time, so that the score matrix is never stored.
#if defined(PARROTLET_CPU_ATTENTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_ATTENTION_INL_H
#undef PARROTLET_CPU_ATTENTION_INL_H
#else
#define PARROTLET_CPU_ATTENTION_INL_H
#endif

#include "gpu/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

constexpr size_t query_block = 8 * tile_rows;

inline float score_scale(size_t head_size) {
    return 1 / std::sqrt(static_cast<float>(head_size));
}

/// One line more than the keys need, so that the rows of a block do not all fall in one set of the cache.
inline size_t score_stride(size_t keys) {
    return round_up(keys, 32) + 16;
}

/// The scores of a block of queries whose first sees `seen` keys. Each strip stops at its own last key.
inline void multiply_causal(Rows queries, Panels keys, size_t rows, size_t seen, size_t head_size, Rows out,
                            float scale) {
    for (size_t row = 0; row < rows; row += tile_rows) {
        const size_t height = std::min(tile_rows, rows - row);
        multiply(Left::plain(queries.from(row, 0)), keys,
                 {.rows = height, .columns = round_up(seen + row + height - 1, lanes), .depth = head_size},
                 {.out = out.from(row, 0), .scale = scale});
    }
}

/// out = weights · values, where row r of `weights` is zero after its first `seen` + r columns.
inline void mix_causal(Rows weights, Rows values, size_t rows, size_t seen, size_t head_size, Rows out) {
    for (size_t row = 0; row < rows; row += tile_rows) {
        const size_t height = std::min(tile_rows, rows - row);
        multiply(Left::plain(weights.from(row, 0)), Panels::in_place(values),
                 {.rows = height, .columns = head_size, .depth = seen + row + height - 1}, {.out = out.from(row, 0)});
    }
}

/// sums += weightsᵀ · rows, for the same weights: a strip of keys skips the queries that come before it.
inline void add_to_keys(Rows weights, Rows queries, size_t rows, size_t seen, size_t head_size, Rows sums) {
    const size_t keys = seen + rows - 1;
    for (size_t key = 0; key < keys; key += tile_rows) {
        const size_t first = key < seen ? 0 : key + 1 - seen;
        multiply(Left::transposed(weights.from(first, key)), Panels::in_place(queries.from(first, 0)),
                 {.rows = std::min(tile_rows, keys - key), .columns = head_size, .depth = rows - first},
                 {.out = sums.from(key, 0), .residual = sums.from(key, 0)});
    }
}

/// Zeros the weights after the first `seen`, as far as the row's strip reaches.
HWY_INLINE void mask_rest(float* weights, size_t seen) {
    std::fill_n(weights + seen, tile_rows, 0.0F);
}

inline void attend(const Attention& op, size_t first_row, size_t head) {
    const size_t size = op.head_size;
    const size_t kv_column = head / (op.q.columns / op.k.columns) * size;
    const size_t past = op.past ? static_cast<size_t>(*data_of<std::int32_t>(op.past)) : 0;
    const size_t keys = past + op.length;
    const Rows k = rows_of(op.k).from(first_row, kv_column);
    const Rows v = rows_of(op.v).from(first_row, kv_column);

    const size_t packed_size = Panels::packed_size(size, keys);
    float* memory = thread_scratch(packed_size + query_block * score_stride(keys));
    const Rows scores{.data = memory + packed_size, .stride = score_stride(keys)};
    const bool packs = op.length >= rows_worth_packing;
    const Panels packed_k = packs ? pack_transposed(k, size, keys, memory) : Panels{};

    for (size_t done = 0; done < op.length; done += query_block) {
        const size_t rows = std::min(query_block, op.length - done);
        const size_t seen = past + done + 1;
        const Rows q = rows_of(op.q).from(first_row + done, head * size);
        const Rows out = rows_of(op.out).from(first_row + done, head * size);
        const Rows log_sums = rows_of(op.log_sums).from(first_row + done, head);
        if (packs) {
            multiply_causal(q, packed_k, rows, seen, size, scores, score_scale(size));
        } else {
            multiply_by_rows(q, k, {.rows = rows, .columns = keys, .depth = size},
                             {.out = scores, .scale = score_scale(size)});
        }
        std::array<float, query_block> sums{};
        for (size_t row = 0; row < rows; ++row) {
            const Exponentials softmax = exponentiate(scores[row], scores[row], seen + row);
            mask_rest(scores[row], seen + row);
            sums[row] = softmax.sum;
            *log_sums[row] = softmax.log_sum();
        }
        mix_causal(scores, v, rows, seen, size, out);
        for (size_t row = 0; row < rows; ++row) {
            const Vector share = splat(1 / sums[row]);
            for_vectors(size, [&](auto part) { part.store(out[row], part.load(out[row]) * share); });
        }
    }
}

inline void run(const Attention& op, ThreadPool& pool) {
    const size_t heads = op.q.columns / op.head_size;
    for_shares(pool, op.q.rows / op.length * heads, op.length * op.head_size * 8, [&](size_t first, size_t end) {
        for (size_t task = first; task < end; ++task) attend(op, task / heads * op.length, task % heads);
    });
}

/// One task has all the query heads of a key head, since they add to the same gradients.
inline void attend_backward(const AttentionGradient& op, size_t first_row, size_t kv_head) {
    const size_t size = op.head_size;
    const size_t group = op.q.columns / op.k.columns;
    const float scale = score_scale(size);
    const auto of_keys = [&](const Tensor& tensor) { return rows_of(tensor).from(first_row, kv_head * size); };
    const Rows k = of_keys(op.k);
    const Rows d_k = of_keys(op.d_k);
    const Rows d_v = of_keys(op.d_v);
    for (size_t key = 0; key < op.length; ++key) {
        std::fill_n(d_k[key], size, 0.0F);
        std::fill_n(d_v[key], size, 0.0F);
    }

    const size_t packed_size = Panels::packed_size(size, op.length);
    const size_t stride = score_stride(op.length);
    float* memory = thread_scratch(2 * (packed_size + query_block * stride));
    const Panels packed_k = pack_transposed(k, size, op.length, memory);
    const Panels packed_v = pack_transposed(of_keys(op.v), size, op.length, memory + packed_size);
    const Rows weights{.data = memory + 2 * packed_size, .stride = stride};
    const Rows d_scores = weights.from(query_block, 0);

    for (size_t head = kv_head * group; head < (kv_head + 1) * group; ++head) {
        for (size_t done = 0; done < op.length; done += query_block) {
            const size_t rows = std::min(query_block, op.length - done);
            const size_t seen = done + 1;
            const auto of_queries = [&](const Tensor& tensor) {
                return rows_of(tensor).from(first_row + done, head * size);
            };
            const Rows q = of_queries(op.q);
            const Rows out = of_queries(op.out);
            const Rows d_out = of_queries(op.d_out);
            const Rows log_sums = rows_of(op.log_sums).from(first_row + done, head);
            multiply_causal(q, packed_k, rows, seen, size, weights, scale);
            multiply_causal(d_out, packed_v, rows, seen, size, d_scores, scale);
            for (size_t row = 0; row < rows; ++row) {
                const Vector log_sum = splat(*log_sums[row]);
                const Vector expected = splat(scale * dot(d_out[row], out[row], size));
                float* weight_row = weights[row];
                float* d_score_row = d_scores[row];
                for_vectors(round_up(seen + row, lanes), [&](auto part) {
                    const Vector weight = exponential(part.load(weight_row) - log_sum);
                    part.store(weight_row, weight);
                    part.store(d_score_row, weight * (part.load(d_score_row) - expected));
                });
                mask_rest(weight_row, seen + row);
                mask_rest(d_score_row, seen + row);
            }
            mix_causal(d_scores, k, rows, seen, size, of_queries(op.d_q));
            add_to_keys(d_scores, q, rows, seen, size, d_k);
            add_to_keys(weights, d_out, rows, seen, size, d_v);
        }
    }
}

inline void run(const AttentionGradient& op, ThreadPool& pool) {
    const size_t kv_heads = op.k.columns / op.head_size;
    for_shares(pool, op.q.rows / op.length * kv_heads, op.length * op.head_size * 8, [&](size_t first, size_t end) {
        for (size_t task = first; task < end; ++task) attend_backward(op, task / kv_heads * op.length, task % kv_heads);
    });
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

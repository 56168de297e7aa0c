// Causal attention and its gradient, a block of queries at a time, so that the score matrix is never stored.
//
// A block's scores have a row for each key and a lane for each query, so the softmax never sums across a vector.
// They are in base two, which saves the exponential a multiplication.
#if defined(PARROTLET_CPU_ATTENTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_ATTENTION_INL_H
#undef PARROTLET_CPU_ATTENTION_INL_H
#else
#define PARROTLET_CPU_ATTENTION_INL_H
#endif

#include <numeric>

#include "gpu/cpu/cache_attention-inl.h"
#include "gpu/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

constexpr size_t longest_query_block = 4 * lanes;

/// Short blocks waste least above the diagonal, and long ones pass over the keys less often.
inline size_t query_block_for(size_t length) {
    return length < 16 * lanes ? 2 * lanes : longest_query_block;
}

/// A block of queries, of which the first is at `position`. Its scores have rows from `first_key` to `keys()`.
struct QueryBlock {
    size_t position;
    size_t rows;
    Horizon horizon;
    size_t first_key = horizon.first_key(position) / 2 * 2;  ///< Even, since bf16 packs keys in pairs.

    [[nodiscard]] size_t keys() const { return position + rows; }
    [[nodiscard]] size_t columns() const { return round_up(rows, lanes); }

    /// [key, query] = scale · keys · queriesᵀ
    template <class Words>
    Rows products(Left keys_left, Rows queries, size_t head_size, float scale, Scratch& memory) const {
        thread_local Scratch packed;
        const Rows out{.data = memory.floats(keys() * columns()), .stride = columns()};
        keys_left.data += first_key * keys_left.row_step;
        multiply<Words>(keys_left, pack_transposed<Words>(queries, head_size, rows, packed),
                        {.rows = keys() - first_key, .columns = columns(), .depth = head_size},
                        {.out = out.from(first_key, 0), .scale = scale});
        return out;
    }

    /// out[query] = Σ weights[key, query] · values[key]
    template <class Words>
    void mix(Rows weights, Panels values, size_t head_size, Rows out) const {
        thread_local Scratch packed;
        const size_t depth = keys() - first_key;
        values.data += first_key / Words::numbers * values.depth_step;
        multiply<Words>(pack_left_transposed<Words>(weights.from(first_key, 0), rows, depth, packed), values,
                        {.rows = rows, .columns = head_size, .depth = depth}, {.out = out});
    }

    /// sums[key] += Σ weights[key, query] · queries[query]
    template <class Words>
    void add_to_keys(Rows weights, Rows queries, size_t head_size, Rows sums) const {
        thread_local Scratch left, right;
        const size_t count = keys() - first_key;
        sums = sums.from(first_key, 0);
        multiply<Words>(pack_left<Words>(weights.from(first_key, 0), count, rows, left),
                        pack<Words>(queries, rows, head_size, right),
                        {.rows = count, .columns = head_size, .depth = rows}, {.out = sums, .residual = sums});
    }

    /// Hides from one vector of queries the keys that they do not see. Returns where the keys of the last of them end.
    [[nodiscard]] HWY_INLINE size_t mask(Rows scores, Whole part) const {
        const size_t first = position + part.at;
        const size_t end = std::min(first + lanes, keys());
        for (size_t key = first + 1; key < end; ++key) {
            part.store(scores[key],
                       hn::IfThenElse(hn::FirstN(floats, key - first), splat(lowest_float), part.load(scores[key])));
        }
        // The queries that see a key are the first so many.
        for (size_t key = first_key, seeing = 0; key < horizon.first_key(end - 1); ++key) {
            while (horizon.first_key(first + seeing) <= key) ++seeing;
            part.store(scores[key],
                       hn::IfThenElse(hn::FirstN(floats, seeing), part.load(scores[key]), splat(lowest_float)));
        }
        return end;
    }

    HWY_INLINE void clear_from(size_t key, Rows scores, Whole part) const {
        for (; key < keys(); ++key) part.store(scores[key], splat(0));
    }
};

/// One head of one sequence, or a part of its queries.
struct HeadPlace {
    size_t first_row;
    size_t head;
    size_t size;
    size_t part = 0;  ///< The task takes blocks part, part + parts and so on.
    size_t parts = 1;

    [[nodiscard]] Rows in(const Tensor& tensor) const { return rows_of(tensor).from(first_row, head * size); }
    [[nodiscard]] Rows log_sums_in(const Tensor& tensor) const { return rows_of(tensor).from(first_row, head); }
};

template <class Words>
void attend(const Attention& op, HeadPlace place) {
    const size_t size = place.size;
    const size_t past = past_of(op);
    thread_local Scratch key_memory, value_memory, score_memory, widened_keys, widened_values;
    const auto own = [&](const Tensor& tensor, Scratch& memory) {
        const size_t head = place.head / (op.q.columns / op.k.columns);
        return as_floats(tensor, place.first_row, head * size, past + op.length, size, memory);
    };
    const Left keys = pack_left<Words>(own(op.k, widened_keys), past + op.length, size, key_memory);
    const Panels values = pack<Words>(own(op.v, widened_values), past + op.length, size, value_memory);
    const Vector sink = splat(std::max(sink_of(op, place.head).largest * log2_e, lowest_float));

    const size_t step = query_block_for(op.length);
    for (size_t done = place.part * step; done < op.length; done += place.parts * step) {
        const QueryBlock block{
            .position = past + done, .rows = std::min(step, op.length - done), .horizon = {op, place.first_row, past}};
        const Rows scores =
            block.products<Words>(keys, place.in(op.q).from(done, 0), size, score_scale(size) * log2_e, score_memory);
        std::array<float, longest_query_block> shares, log_sums;
        for (Whole part{0}; part.at < block.rows; part.at += lanes) {
            const size_t seen = block.mask(scores, part);
            Vector largest = sink;
            for (size_t key = block.first_key; key < seen; ++key) largest = hn::Max(largest, part.load(scores[key]));
            Vector sum = op.sinks ? power_of_two(sink - largest) : splat(0);
            for (size_t key = block.first_key; key < seen; ++key) {
                const Vector weight = power_of_two(part.load(scores[key]) - largest);
                part.store(scores[key], weight);
                sum += weight;
            }
            block.clear_from(seen, scores, part);
            part.store(shares.data(), splat(1) / sum);
            part.store(log_sums.data(), hn::MulAdd(largest, splat(1 / log2_e), hn::Log(floats, sum)));
        }

        const Rows out = place.in(op.out).from(done, 0);
        const Rows kept_sums = place.log_sums_in(op.log_sums).from(done, 0);
        block.mix<Words>(scores, values, size, out);
        for (size_t row = 0; row < block.rows; ++row) {
            for_vectors(size, [&](auto part) { part.store(out[row], part.load(out[row]) * splat(shares[row])); });
            *kept_sums[row] = log_sums[row];
        }
    }
}

/// The heads of all sequences. Where there are too few to keep every thread busy, each is cut into parts.
struct HeadTasks {
    template <class AttentionOp>
    HeadTasks(const AttentionOp& op, const Tensor& tensor, size_t threads)
        : length(op.length), size(op.head_size), heads(tensor.columns / size), wholes(op.q.rows / length * heads) {
        if (wholes < 8 * threads)
            parts = std::min(threads / std::gcd(threads, wholes), divide_up(length, longest_query_block));
    }

    [[nodiscard]] HeadPlace place(size_t whole, size_t part = 0) const {
        return {.first_row = whole / heads * length, .head = whole % heads, .size = size, .part = part, .parts = parts};
    }

    /// Calls `body(place, task)`.
    template <class Body>
    void share(ThreadPool& pool, const Body& body) const {
        for_shares(pool, wholes * parts, length * size * 8, [&](size_t first, size_t end) {
            for (size_t task = first; task < end; ++task) body(place(task / parts, task % parts), task);
        });
    }

    size_t length, size, heads, wholes;
    size_t parts = 1;
};

template <class Words>
void run(const Attention& op, ThreadPool& pool, Words /*format*/) {
    if (op.past && op.length < rows_worth_packing) {
        for (size_t row = 0; row < op.length; ++row) attend_to_cache(op, row, pool);
        return;
    }
    HeadTasks(op, op.q, pool.size()).share(pool, [&](HeadPlace place, size_t /*task*/) { attend<Words>(op, place); });
}

/// Turns a block's scores into its weights, and the gradient of the weights into that of the scores.
inline void softmax_backward(const AttentionGradient& op, HeadPlace place, const QueryBlock& block, Rows scores,
                             Rows gradient) {
    const float scale = score_scale(place.size);
    const Rows out = place.in(op.out);
    const Rows d_out = place.in(op.d_out);
    const Rows kept_sums = place.log_sums_in(op.log_sums);
    std::array<float, longest_query_block> log_sums{}, expectations{};
    for (size_t row = 0; row < block.rows; ++row) {
        log_sums[row] = *kept_sums[block.position + row] * log2_e;
        expectations[row] = scale * dot(d_out[block.position + row], out[block.position + row], place.size);
    }
    for (Whole part{0}; part.at < block.rows; part.at += lanes) {
        const size_t seen = block.mask(scores, part);
        const Vector log_sum = part.load(log_sums.data());
        const Vector expected = part.load(expectations.data());
        for (size_t key = block.first_key; key < seen; ++key) {
            const Vector weight = power_of_two(part.load(scores[key]) - log_sum);
            part.store(scores[key], weight);
            part.store(gradient[key], weight * (part.load(gradient[key]) - expected));
        }
        block.clear_from(seen, scores, part);
        block.clear_from(seen, gradient, part);
    }
}

/// For all the query heads of a key head. `d_k` has the gradients of the keys and then of the values, without gaps.
template <class Words>
void attend_backward(const AttentionGradient& op, HeadPlace kv, Rows d_k) {
    thread_local Scratch key_memory, value_memory, key_panel_memory, score_memory, gradient_memory;
    const size_t size = kv.size;
    const size_t group = op.q.columns / op.k.columns;
    const float scale = score_scale(size);
    const Left keys = pack_left<Words>(kv.in(op.k), op.length, size, key_memory);
    const Left values = pack_left<Words>(kv.in(op.v), op.length, size, value_memory);
    const Panels key_panels = pack<Words>(kv.in(op.k), op.length, size, key_panel_memory);

    const Rows d_v = d_k.from(op.length, 0);
    std::fill_n(d_k.data, 2 * op.length * size, 0.0F);

    const size_t step = query_block_for(op.length);
    for (HeadPlace place{.first_row = kv.first_row, .head = kv.head * group, .size = size};
         place.head < (kv.head + 1) * group; ++place.head) {
        for (size_t done = (kv.part + place.head) % kv.parts * step; done < op.length; done += kv.parts * step) {
            const QueryBlock block{
                .position = done, .rows = std::min(step, op.length - done), .horizon = {op, place.first_row, 0}};
            const Rows q = place.in(op.q).from(done, 0);
            const Rows d_out = place.in(op.d_out).from(done, 0);
            const Rows weights = block.products<Words>(keys, q, size, scale * log2_e, score_memory);
            const Rows d_scores = block.products<Words>(values, d_out, size, scale, gradient_memory);
            softmax_backward(op, place, block, weights, d_scores);
            block.mix<Words>(d_scores, key_panels, size, place.in(op.d_q).from(done, 0));
            block.add_to_keys<Words>(d_scores, q, size, d_k);
            block.add_to_keys<Words>(weights, d_out, size, d_v);
        }
    }
}

/// A sink's weight takes its share from the output.
inline void add_sink_gradients(const AttentionGradient& op, ThreadPool& pool) {
    const size_t size = op.head_size;
    const Rows out = rows_of(op.out), d_out = rows_of(op.d_out), log_sums = rows_of(op.log_sums);
    const float* sinks = data_of(op.sinks);
    float* d_sinks = data_of(op.d_sinks);
    for_shares(pool, op.sinks.columns, op.out.rows * size, [&](size_t first, size_t end) {
        for (size_t head = first; head < end; ++head) {
            float sum = 0;
            for (size_t row = 0; row < op.out.rows; ++row)
                sum += std::exp(sinks[head] - log_sums[row][head]) *
                       dot(out[row] + head * size, d_out[row] + head * size, size);
            d_sinks[head] -= sum;
        }
    });
}

template <class Words>
void run(const AttentionGradient& op, ThreadPool& pool, Words /*format*/) {
    if (op.d_sinks) add_sink_gradients(op, pool);
    const HeadTasks tasks(op, op.k, pool.size());
    const size_t floats_a_task = 2 * op.length * op.head_size;
    const auto store = [&](HeadPlace place, Rows sums) {
        for (const Rows out : {place.in(op.d_k), place.in(op.d_v)}) {
            add_rest(sums, op.length, op.head_size, {.out = out, .residual = place.part > 0 ? out : Rows{}});
            sums = sums.from(op.length, 0);
        }
    };
    if (tasks.parts == 1) {
        tasks.share(pool, [&](HeadPlace place, size_t /*task*/) {
            thread_local Scratch memory;
            const Rows sums{.data = memory.floats(floats_a_task), .stride = op.head_size};
            attend_backward<Words>(op, place, sums);
            store(place, sums);
        });
        return;
    }
    thread_local Scratch memory;
    const Rows all{.data = memory.floats(tasks.wholes * tasks.parts * floats_a_task), .stride = op.head_size};
    const auto sums_of = [&](size_t task) { return all.from(task * 2 * op.length, 0); };
    tasks.share(pool, [&](HeadPlace place, size_t task) { attend_backward<Words>(op, place, sums_of(task)); });
    pool.run(tasks.wholes, [&](size_t whole) {
        for (size_t part = 0; part < tasks.parts; ++part)
            store(tasks.place(whole, part), sums_of(whole * tasks.parts + part));
    });
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

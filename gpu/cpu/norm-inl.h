// RMSNorm, LayerNorm and RoPE with its norm for each head, and their gradients.
#if defined(PARROTLET_CPU_NORM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_NORM_INL_H
#undef PARROTLET_CPU_NORM_INL_H
#else
#define PARROTLET_CPU_NORM_INL_H
#endif

#include "gpu/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

/// One over the root of the mean square of x − mean.
HWY_INLINE float inverse_deviation(const float* x, size_t width, Vector mean, float epsilon) {
    Vector squares = splat(0);
    for_vectors(width, [&](auto part) {
        const Vector centred = part.select(part.load(x) - mean, splat(0));
        squares = hn::MulAdd(centred, centred, squares);
    });
    return 1 / std::sqrt(sum_of(squares) / static_cast<float>(width) + epsilon);
}

inline void run(const Norm& op, ThreadPool& pool) {
    for_shares(pool, op.x.rows, op.x.columns, [&](size_t first, size_t end) {
        const size_t width = op.x.columns;
        const float* weight = data_of(op.weight);
        const float* bias = data_of(op.bias);
        const Rows input = rows_of(op.x);
        const Rows output = rows_of(op.out);
        const Rows statistics = rows_of(op.statistics);
        for (size_t row = first; row < end; ++row) {
            const float* x = input[row];
            Vector mean = splat(0);
            if (op.kind == NormKind::layer) {
                for_vectors(width, [&](auto part) { mean += part.load(x); });
                mean = splat(sum_of(mean) / static_cast<float>(width));
            }
            const float inverse = inverse_deviation(x, width, mean, op.epsilon);
            statistics[row][0] = hn::GetLane(mean);
            statistics[row][1] = inverse;
            for_vectors(width, [&](auto part) {
                part.store(output[row],
                           plus_optional((part.load(x) - mean) * splat(inverse) * part.load(weight), part, bias));
            });
        }
    });
}

/// The gradient of one normalised stretch. `d_x` may be `d_out`.
struct NormBackward {
    const float *x, *weight, *d_out, *residual;
    float *d_x, *d_weight;

    HWY_INLINE void run(size_t width, Vector mean, Vector inverse, bool centred) const {
        const float share = 1 / static_cast<float>(width);
        Vector along_ones = splat(0);
        Vector along_x = splat(0);
        for_vectors(width, [&](auto part) {
            const Vector product = part.load(d_out) * (part.load(x) - mean) * inverse;
            along_ones = hn::MulAdd(part.load(d_out), part.load(weight), along_ones);
            along_x = hn::MulAdd(product, part.load(weight), along_x);
            part.store(d_weight, part.load(d_weight) + product);
        });
        along_ones = splat(centred ? sum_of(along_ones) * share : 0);
        along_x = splat(sum_of(along_x) * share) * inverse;
        for_vectors(width, [&](auto part) {
            const Vector d_normal = hn::MulSub(part.load(d_out), part.load(weight), along_ones);
            const Vector gradient = hn::NegMulAdd(part.load(x) - mean, along_x, d_normal) * inverse;
            part.store(d_x, plus_optional(gradient, part, residual));
        });
    }
};

/// Calls `body(first, end, sums)` for blocks of the rows of `x`. Each block has two rows of sums of its own, so that
/// threads never write the same element. They are then added to whichever of the `totals` are present.
template <class Body>
void sum_over_rows(ThreadPool& pool, const Tensor& x, size_t width, std::array<float*, 2> totals, const Body& body) {
    const size_t blocks = std::min(pool.size(), x.rows);
    const size_t stride = round_up(width, 16);
    thread_local Scratch memory;
    const Rows sums{.data = memory.floats(2 * blocks * stride), .stride = stride};
    for_shares(pool, blocks, x.size() / blocks, [&](size_t first, size_t end) {
        for (size_t block = first; block < end; ++block) {
            std::fill_n(sums[2 * block], 2 * stride, 0.0F);
            body(x.rows * block / blocks, x.rows * (block + 1) / blocks, sums.from(2 * block, 0));
        }
    });
    for (size_t row = 0; row < 2 * blocks; ++row) {
        if (float* total = totals[row % 2])
            for_vectors(width, [&](auto part) { part.store(total, part.load(total) + part.load(sums[row])); });
    }
}

inline void run(const NormGradient& op, ThreadPool& pool) {
    const size_t width = op.x.columns;
    sum_over_rows(
        pool, op.x, width, {data_of(op.d_weight), data_of(op.d_bias)}, [&](size_t first, size_t end, Rows sums) {
            const Rows x = rows_of(op.x), d_out = rows_of(op.d_out), residual = rows_of(op.residual),
                       d_x = rows_of(op.d_x);
            const Rows statistics = rows_of(op.statistics);
            const float* weight = data_of(op.weight);
            for (size_t row = first; row < end; ++row) {
                if (op.d_bias)
                    for_vectors(width,
                                [&](auto part) { part.store(sums[1], part.load(sums[1]) + part.load(d_out[row])); });
                NormBackward{x[row], weight, d_out[row], residual[row], d_x[row], sums[0]}.run(
                    width, splat(statistics[row][0]), splat(statistics[row][1]), op.kind == NormKind::layer);
            }
        });
}

/// Turns one head, each of whose elements is first multiplied by `scale` and its optional gain.
HWY_INLINE void turn(const float* x, const float* gain, float scale, const float* angles, float direction, size_t half,
                     float* out) {
    for_vectors(half, [&](auto part) {
        const Vector cosine = part.load(angles);
        const Vector sine = part.load(angles + half) * splat(direction);
        Vector low = part.load(x);
        Vector high = part.load(x + half);
        if (gain != nullptr) {
            low *= splat(scale) * part.load(gain);
            high *= splat(scale) * part.load(gain + half);
        }
        part.store(out, hn::NegMulAdd(high, sine, low * cosine));
        part.store(out + half, hn::MulAdd(low, sine, high * cosine));
    });
}

inline void run(const Rope& op, ThreadPool& pool) {
    for_shares(pool, op.x.rows, op.x.columns, [&](size_t first, size_t end) {
        const Rows x = rows_of(op.x), angles = rows_of(op.angles), out = rows_of(op.out);
        const std::array<const float*, 2> gains{data_of(op.norm.query_gain), data_of(op.norm.key_gain)};
        const size_t size = op.angles.columns, columns = op.x.columns, first_key = op.norm.query_heads * size;
        for (size_t row = first; row < end; ++row) {
            const float* turns = angles[row % op.angles.rows];
            for (size_t at = 0; at < columns; at += size) {
                const float* gain = gains[at >= first_key];
                const float scale =
                    gain != nullptr ? inverse_deviation(x[row] + at, size, splat(0), op.norm.epsilon) : 1;
                turn(x[row] + at, gain, scale, turns, 1, size / 2, out[row] + at);
            }
        }
    });
}

inline void run(const RopeGradient& op, ThreadPool& pool) {
    const size_t size = op.angles.columns;
    const std::array totals{data_of(op.d_query_gain), data_of(op.d_key_gain)};
    sum_over_rows(pool, op.d_out, size, totals, [&](size_t first, size_t end, Rows sums) {
        const Rows x = rows_of(op.x), angles = rows_of(op.angles), d_out = rows_of(op.d_out), d_x = rows_of(op.d_x);
        const std::array<const float*, 2> gains{data_of(op.norm.query_gain), data_of(op.norm.key_gain)};
        const size_t columns = op.d_out.columns, first_key = op.norm.query_heads * size;
        for (size_t row = first; row < end; ++row) {
            const float* turns = angles[row % op.angles.rows];
            for (size_t at = 0; at < columns; at += size) {
                float* gradient = d_x[row] + at;
                turn(d_out[row] + at, nullptr, 1, turns, -1, size / 2, gradient);
                if (!x) continue;
                const bool is_key = at >= first_key;
                NormBackward{x[row] + at, gains[is_key], gradient, nullptr, gradient, sums[is_key]}.run(
                    size, splat(0), splat(inverse_deviation(x[row] + at, size, splat(0), op.norm.epsilon)), false);
            }
        }
    });
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// What the CPU kernels share: loops over vectors and over rows, and a few functions of vectors.
#if defined(PARROTLET_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_SIMD_INL_H
#undef PARROTLET_CPU_SIMD_INL_H
#else
#define PARROTLET_CPU_SIMD_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "gpu/cpu/host_buffer.h"
#include "gpu/cpu/thread_pool.h"
#include "gpu/ops.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr hn::Rebind<Half, Floats> halves;
/// Without them Highway truncates, and turns NaN and infinity into numbers.
constexpr bool has_f16_instructions = HWY_TARGET != HWY_SSE4 && HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR;
constexpr size_t lanes = hn::MaxLanes(floats);

HWY_INLINE Vector splat(float value) {
    return hn::Set(floats, value);
}
HWY_INLINE float sum_of(Vector vector) {
    return hn::GetLane(hn::SumOfLanes(floats, vector));
}

/// A whole vector's worth of a row, starting at column `at`.
struct Whole {
    size_t at;
    HWY_INLINE Vector load(const float* row) const { return hn::LoadU(floats, row + at); }
    HWY_INLINE void store(float* row, Vector value) const { hn::StoreU(value, floats, row + at); }
    HWY_INLINE Vector load(const Half* row) const { return hn::PromoteTo(floats, hn::LoadU(halves, row + at)); }
    HWY_INLINE void store(Half* row, Vector value) const { hn::StoreU(hn::DemoteTo(halves, value), halves, row + at); }
    [[nodiscard]] static HWY_INLINE Vector select(Vector inside, Vector /*outside*/) { return inside; }
};

/// The last `count` columns of a row. The other lanes load as zero, and are not stored.
struct Tail {
    size_t at;
    size_t count;
    template <class Value>
    HWY_INLINE Vector load(const Value* row) const {
        return select(Whole{at}.load(row), splat(0));
    }
    HWY_INLINE void store(Half* row, Vector value) const {
        std::array<Half, lanes> all;
        Whole{0}.store(all.data(), value);
        std::copy_n(all.begin(), count, row + at);
    }
    HWY_INLINE void store(float* row, Vector value) const {
        hn::BlendedStore(value, hn::FirstN(floats, count), floats, row + at);
    }
    [[nodiscard]] HWY_INLINE Vector select(Vector inside, Vector outside) const {
        return hn::IfThenElse(hn::FirstN(floats, count), inside, outside);
    }
};

/// Calls `body(part)` for the Whole parts of a row and then its Tail, so that a kernel is written once for both.
template <class Body>
HWY_INLINE void for_vectors(size_t columns, const Body& body, size_t at = 0) {
    for (; at + lanes <= columns; at += lanes) body(Whole{at});
    if (at < columns) body(Tail{.at = at, .count = columns - at});
}

/// `value` plus that part of a row which may be absent.
template <class Part>
HWY_INLINE Vector plus_optional(Vector value, Part part, const float* row) {
    return row == nullptr ? value : value + part.load(row);
}

/// Calls `body(first, end)` for each thread's share of `count` items of `cost` elements each.
template <class Body>
void for_shares(ThreadPool& pool, size_t count, size_t cost, const Body& body) {
    constexpr size_t worth_a_thread = 4096;
    const size_t tasks = std::clamp<size_t>(count * cost / worth_a_thread, 1, std::min(pool.size(), count));
    pool.run(tasks, [&](size_t task) { body(count * task / tasks, count * (task + 1) / tasks); });
}

/// Calls `body(row, part)` for every vector of a tensor of this shape.
template <class Body>
void for_elements(ThreadPool& pool, const Tensor& shape, const Body& body) {
    for_shares(pool, shape.rows, shape.columns, [&](size_t first, size_t end) {
        // A copy, which the compiler can keep in registers because no store can reach it.
        const Body local = body;
        const size_t columns = shape.columns;
        for (size_t row = first; row < end; ++row) for_vectors(columns, [&](auto part) { local(row, part); });
    });
}

/// Calls `body(expert, row, part)` for every vector. An expert has one thread, so that it can sum over its rows.
template <class Body>
void for_rows_of_experts(ThreadPool& pool, const Tensor& shape, const Tensor& bounds, const Body& body) {
    const auto* starts = data_of<std::uint32_t>(bounds);
    const size_t experts = bounds.rows - 1;
    for_shares(pool, experts, shape.size() / experts, [&](size_t first, size_t end) {
        const Body local = body;
        const size_t columns = shape.columns;
        for (size_t expert = first; expert < end; ++expert) {
            for (size_t row = starts[expert]; row < starts[expert + 1]; ++row)
                for_vectors(columns, [&](auto part) __attribute__((always_inline)) { local(expert, row, part); });
        }
    });
}

/// A block of a tensor in f32: where it lies, or in `scratch` if the tensor is f16.
inline Rows as_floats(const Tensor& tensor, size_t row, size_t column, size_t rows, size_t columns, Scratch& scratch) {
    if (tensor.type != DataType::f16) return rows_of(tensor).from(row, column);
    const RowsOf<Half> stored = rows_of<Half>(tensor).from(row, column);
    const Rows out{.data = scratch.floats(rows * columns), .stride = columns};
    for (size_t r = 0; r < rows; ++r)
        for_vectors(columns, [&](auto part) { part.store(out[r], part.load(stored[r])); });
    return out;
}

HWY_INLINE float dot(const float* a, const float* b, size_t count) {
    Vector sum = splat(0);
    for_vectors(count, [&](auto part) { sum = hn::MulAdd(part.load(a), part.load(b), sum); });
    return sum_of(sum);
}

constexpr float log2_e = std::numbers::log2e_v<float>;
constexpr float lowest_float = std::numeric_limits<float>::lowest();

/// 2ˣ for x below 127, to about one part in four million. Below −86 it is zero, which keeps slow denormals out of
/// whatever follows. It has half the instructions of Highway's Exp.
HWY_INLINE Vector power_of_two(Vector x) {
    // Adding this rounds to a whole number, and leaves it in the low bits as the exponent of a float.
    const Vector rounder = splat(0x1.8p23F + 127);
    const Vector rounded = x + rounder;
    const Vector whole_power =
        hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded)));
    const Vector fraction = x - (rounded - rounder);
    Vector power = splat(0.00132186725F);  // A least-squares fit from −½ to ½.
                                           // NOLINTNEXTLINE(modernize-use-std-numbers): near ln 2, and not it
    for (const float coefficient : {0.00967169794F, 0.0555089295F, 0.24022238F, 0.693146856F, 1.0F})
        power = hn::MulAdd(power, fraction, splat(coefficient));
    return hn::IfThenZeroElse(x < splat(-86), power * whole_power);
}

HWY_INLINE Vector sigmoid(Vector x) {
    return splat(1) / (splat(1) + power_of_two(hn::Min(splat(86), x * splat(-log2_e))));
}

// GELU's tanh form is x · sigmoid(linear · x + cubic · x³).
constexpr float gelu_linear = 1.5957691216F;
constexpr float gelu_cubic = gelu_linear * 0.044715F;

HWY_INLINE Vector gelu_gate(Vector x) {
    return sigmoid(x * hn::MulAdd(x * x, splat(gelu_cubic), splat(gelu_linear)));
}

struct Exponentials {
    float largest;
    float sum;
    [[nodiscard]] float log_sum() const { return largest + std::log(sum); }
};

/// The heart of a softmax: out = exp(x − the largest x). `out` may be `x`.
HWY_INLINE Exponentials exponentiate(const float* x, float* out, size_t count) {
    Vector largest = splat(lowest_float);
    for_vectors(count, [&](auto part) { largest = hn::Max(largest, part.select(part.load(x), largest)); });
    largest = hn::MaxOfLanes(floats, largest);
    Vector sum = splat(0);
    for_vectors(count, [&](auto part) {
        const Vector value = part.select(power_of_two((part.load(x) - largest) * splat(log2_e)), splat(0));
        part.store(out, value);
        sum += value;
    });
    return {.largest = hn::GetLane(largest), .sum = sum_of(sum)};
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Lays out the operands of a matrix product for its kernel, in f32 or in bf16.
//
// The kernel walks the depth in 32-bit words. A word is one f32, or the bf16 of two neighbours along the depth.
// Tensors are f32 either way, or frozen weights in f16, and are rounded as they are packed.
#if defined(PARROTLET_CPU_PACKING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_PACKING_INL_H
#undef PARROTLET_CPU_PACKING_INL_H
#else
#define PARROTLET_CPU_PACKING_INL_H
#endif

#include <array>
#include <cstring>

#include "gpu/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

struct F32Words {
    static constexpr size_t numbers = 1;

    static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) { return hn::MulAdd(a, b, sum); }
    /// The words of a row's first `count` numbers, or of as many as fit.
    template <class Value>
    static HWY_INLINE Vector along(const Value* row, size_t /*count*/) {
        return Whole{0}.load(row);
    }
    /// The words that take a number from each of two rows.
    static HWY_INLINE Vector across(Vector first, Vector /*second*/) { return first; }
};

#if HWY_TARGET == HWY_AVX3
/// In assembly, because Highway 1.0 has neither these instructions nor a target that allows their intrinsics.
struct Bf16Words {
    static constexpr size_t numbers = 2;

    static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
        __m512 result = sum.raw;
        asm("vdpbf16ps %2, %1, %0" : "+v"(result) : "v"(a.raw), "v"(b.raw));
        return {result};
    }
    template <class Value>
    static HWY_INLINE Vector along(const Value* row, size_t count) {
        if (count >= 2 * lanes) return round(Whole{0}.load(row), Whole{lanes}.load(row));
        return round(Tail{.at = 0, .count = count}.load(row),
                     Tail{.at = lanes, .count = std::max(count, lanes) - lanes}.load(row));
    }
    static HWY_INLINE Vector across(Vector first, Vector second) {
        const hn::RebindToUnsigned<Floats> pairs;
        const auto order = hn::Iota(pairs, 0) * hn::Set(pairs, 0x10001) + hn::Set(pairs, lanes << 16U);
        // NOLINTNEXTLINE(portability-simd-intrinsics)
        return {
            _mm512_castsi512_ps(_mm512_permutexvar_epi16(order.raw, _mm512_castps_si512(round(first, second).raw)))};
    }

private:
    static HWY_INLINE Vector round(Vector low, Vector high) {
        __m512 result;
        asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(result) : "v"(low.raw), "v"(high.raw));
        return {result};
    }
};
#else
using Bf16Words = F32Words;  // No program asks for bf16 where the processor lacks it.
#endif

constexpr size_t widest_panel = lanes >= 16 ? 4 : 2;  ///< In vectors. AVX-512 has twice the registers.

/// The left matrix: word (r, d) is at data[r · row_step + d · depth_step].
struct Left {
    const float* data;
    size_t row_step;
    size_t depth_step;
};

/// The right matrix, in panels of `width` columns: row d of panel p is at data + p · panel_step + d · depth_step.
struct Panels {
    const float* data;
    size_t width;
    size_t panel_step;
    size_t depth_step;

    /// As even as can be, since a narrow panel is a slow one.
    static size_t width_for(size_t columns) {
        const size_t vectors = divide_up(columns, lanes);
        return divide_up(vectors, divide_up(vectors, widest_panel)) * lanes;
    }
    /// An f32 matrix as it lies.
    static Panels in_place(Rows rows, size_t columns) {
        return {.data = rows.data,
                .width = width_for(columns),
                .panel_step = width_for(columns),
                .depth_step = rows.stride};
    }
};

/// From a [depth, columns] matrix.
template <class Words, class Value>
Panels pack(RowsOf<Value> source, size_t depth, size_t columns, size_t width, Scratch& scratch) {
    const size_t panel_step = divide_up(depth, Words::numbers) * width + lanes;  // Spread over the cache's sets.
    float* memory = scratch.floats(divide_up(columns, width) * panel_step);
    for (size_t d = 0; d < depth; d += Words::numbers) {
        const Value* first = source[d];
        const Value* second = d + 1 < depth ? source[d + 1] : nullptr;
        float* out = memory + d / Words::numbers * width;
        for (size_t column = 0, within = 0; column < columns; column += lanes, within += lanes) {
            if (within == width) within = 0, out += panel_step;
            const Whole part{column};
            hn::Store(Words::across(part.load(first), second != nullptr ? part.load(second) : splat(0)), floats,
                      out + within);
        }
    }
    return {.data = memory, .width = width, .panel_step = panel_step, .depth_step = width};
}

template <class Words, class Value>
Panels pack(RowsOf<Value> source, size_t depth, size_t columns, Scratch& scratch) {
    return pack<Words>(source, depth, columns, Panels::width_for(columns), scratch);
}

/// Writes word d of four vectors, side by side, to out[d]. Without SIMD it takes only the first.
HWY_INLINE void transpose_four(const std::array<Vector, 4>& rows, Rows out) {
#if HWY_TARGET == HWY_SCALAR
    out[0][0] = hn::GetLane(rows[0]);
#else
    // These work within each group of four lanes.
    const Vector even_low = hn::InterleaveLower(floats, rows[0], rows[2]);
    const Vector odd_low = hn::InterleaveLower(floats, rows[1], rows[3]);
    const Vector even_high = hn::InterleaveUpper(floats, rows[0], rows[2]);
    const Vector odd_high = hn::InterleaveUpper(floats, rows[1], rows[3]);
    alignas(64) std::array<std::array<float, lanes>, 4> turned;
    hn::Store(hn::InterleaveLower(floats, even_low, odd_low), floats, turned[0].data());
    hn::Store(hn::InterleaveUpper(floats, even_low, odd_low), floats, turned[1].data());
    hn::Store(hn::InterleaveLower(floats, even_high, odd_high), floats, turned[2].data());
    hn::Store(hn::InterleaveUpper(floats, even_high, odd_high), floats, turned[3].data());
    for (size_t d = 0; d < lanes; ++d) std::memcpy(out[d], &turned[d % 4][d / 4 * 4], 4 * sizeof(float));
#endif
}

/// From a [columns, depth] matrix.
template <class Words, class Value>
Panels pack_transposed(RowsOf<Value> source, size_t depth, size_t columns, Scratch& scratch) {
    constexpr size_t step = Words::numbers * lanes;
    const size_t width = Panels::width_for(columns);
    const size_t panel_step = divide_up(depth, step) * lanes * width + lanes;
    float* memory = scratch.floats(divide_up(columns, width) * panel_step);
    for (size_t column = 0; column < columns; column += std::min<size_t>(lanes, 4)) {
        const auto row = [&](size_t index) { return source[std::min(column + index, columns - 1)]; };
        const std::array rows{row(0), row(1), row(2), row(3)};
        Rows out{.data = memory + column / width * panel_step + column % width, .stride = width};
        for (size_t d = 0; d < depth; d += step, out.data = out[lanes]) {
            const auto words = [&](size_t index) { return Words::along(rows[index] + d, depth - d); };
            transpose_four({words(0), words(1), words(2), words(3)}, out);
        }
    }
    return {.data = memory, .width = width, .panel_step = panel_step, .depth_step = width};
}

/// From a [rows, depth] matrix.
template <class Words>
Left pack_left(Rows source, size_t rows, size_t depth, Scratch& scratch) {
    if (Words::numbers == 1) return {.data = source.data, .row_step = source.stride, .depth_step = 1};
    constexpr size_t step = Words::numbers * lanes;
    const size_t stride = (divide_up(depth, step) | 1U) * lanes;  // Odd, to spread the rows over the cache's sets.
    const Rows out{.data = scratch.floats(rows * stride), .stride = stride};
    for (size_t row = 0; row < rows; ++row) {
        for (size_t d = 0; d < depth; d += step)
            hn::Store(Words::along(source[row] + d, depth - d), floats, out[row] + d / Words::numbers);
    }
    return {.data = out.data, .row_step = stride, .depth_step = 1};
}

/// From a [depth, rows] matrix.
template <class Words>
Left pack_left_transposed(Rows source, size_t rows, size_t depth, Scratch& scratch) {
    const size_t width = round_up(rows, lanes);
    if (Words::numbers == 1 && source.stride <= 2 * width)
        return {.data = source.data, .row_step = 1, .depth_step = source.stride};
    return {.data = pack<Words>(source, depth, rows, width, scratch).data, .row_step = 1, .depth_step = width};
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
